"""Small maps, whose coordinates are worked out here without the product's own geometry."""

import json
import math

import numpy as np
import rasterio.warp

from .sets import put, raster

MOON_KM = 1737.4
MOON = "+proj=longlat +R=1737400"
UTM = "EPSG:32633"
EAST, NORTH = 500_000, 5_000_000


def ground(width, height, seed=0):
    return np.random.default_rng(seed).integers(30, 90, (1, height, width), np.uint8)


def moon(path, west=20.0, north=1.0, per_degree=100, pixels=None, **profile):
    """In degrees, so a pixel is `km_a_pixel()` tall, and narrower than that away from the equator."""
    transform = rasterio.Affine(1 / per_degree, 0, west, 0, -1 / per_degree, north)
    return raster(path, ground(400, 200) if pixels is None else pixels, crs=MOON, transform=transform, **profile)


def km_a_pixel(per_degree=100):
    return math.radians(MOON_KM) / per_degree


def town(path, pixels=None, east=EAST, north=NORTH, **profile):
    """In UTM, at 2 m a pixel."""
    transform = rasterio.Affine(2, 0, east, 0, -2, north)
    return raster(path, ground(512, 512) if pixels is None else pixels, crs=UTM, transform=transform, **profile)


def catalogue(path, rows, header="lon,lat,diam_km", between=","):
    return put(path, "\n".join([header, *(between.join(map(str, row)) for row in rows)]) + "\n")


def ring(box, in_degrees=True):
    """A box in the town's pixels."""
    x0, y0, x1, y1 = box
    xs, ys = [EAST + 2 * x for x in (x0, x1, x1, x0, x0)], [NORTH - 2 * y for y in (y0, y0, y1, y1, y0)]
    return np.transpose(rasterio.warp.transform(UTM, "EPSG:4326", xs, ys) if in_degrees else (xs, ys)).tolist()


def feature(kind, coordinates, /, **properties):
    return {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": coordinates}}


def collection(features, crs=None):
    named = {"crs": {"type": "name", "properties": {"name": crs}}} if crs else {}
    return json.dumps({"type": "FeatureCollection", "features": features, **named})


def outlines(path, boxes, **properties):
    return put(path, collection([feature("Polygon", [ring(box)], **properties) for box in boxes]))


def on_rasters(found):
    """(N, 4): each object that counts, in the pixels of its whole raster, sorted."""
    boxes = [r.boxes[r.counted] + np.tile(r.window[:2] if r.window else (0, 0), 2) for r in found.records]
    return np.array(sorted(np.concatenate(boxes).tolist()))


def scattered(seed, count=80, side=512):
    random = np.random.default_rng(seed)
    starts = random.integers(0, side - 40, (count, 2))
    return np.hstack([starts, starts + random.integers(10, 40, (count, 2))])


def crater_field(root, seed=0, **how):
    moon(root / "moon.tif", north=2.56, **{"pixels": ground(512, 512)} | how)
    places = np.random.default_rng(seed).uniform(0, 5.12, (60, 2))
    catalogue(root / "list.csv", [(20 + x, 2.56 - y, 30 * km_a_pixel()) for x, y in places])
