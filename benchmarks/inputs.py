"""Writes generated inputs into the present folder. It is a process of its own, so that the timed ones start small.

python benchmarks/inputs.py flight scene map sets
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from large_set import write_large_set
from PIL import Image
from timing import SIDE

from datamodules.sources.dataset import read_set
from datamodules.sources.options import SourceOptions
from datamodules.sources.scenes import write_demo

PHOTO, PHOTOS, SCENE_SIDE, MAP_SIDE = (5472, 3648), 100, 10_000, 6000
MOON_KM, DEGREES_A_PIXEL = 1737.4, 1 / 303


def chips(task: str, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Scenes that no model has trained on, each (C, H, W), with their boxes."""
    with tempfile.TemporaryDirectory() as scratch:
        write_demo(task, Path(scratch), count, seed=1, size=SIDE)
        records = read_set(SourceOptions(scratch), "craters" if task == "crater" else "boxes").records
        return [(np.atleast_3d(Image.open(record.path)).transpose(2, 0, 1), record.boxes) for record in records]


def write_mosaic(path: str, task: str, side: int, **place: object) -> np.ndarray:
    """A tiled, compressed GeoTIFF of chips side by side. Gives its boxes."""
    pieces, across = chips(task, 24), -(-side // SIDE)
    picks = np.random.default_rng(0).integers(len(pieces), size=(across, across))
    pixels = np.block([[pieces[pick][0] for pick in row] for row in picks])[:, :side, :side]
    layout = {"count": len(pixels), "dtype": "uint8", "tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", side, side, **place, **layout) as raster:
        raster.write(pixels)
    return np.vstack([pieces[pick][1] + np.tile(at[::-1], 2) * SIDE for at, pick in np.ndenumerate(picks)])


def write_flight() -> None:
    """With grain, so that the photos are as large and as slow to decode as a camera's."""
    Path("flight").mkdir()
    grain, views = np.random.default_rng(0).normal(0, 5, (*PHOTO[::-1], 1)).astype(np.int16), chips("bridge", 6)
    for number, (view, _) in enumerate(views):
        photo = Image.fromarray(view.transpose(1, 2, 0)).resize(PHOTO)
        tags = Image.Exif()
        tags.update({271: "A camera's maker", 272: "Its model"})
        grainy = Image.fromarray((np.asarray(photo) + grain).clip(0, 255).astype(np.uint8))
        grainy.save(f"flight/{number}.jpg", quality=93, exif=tags)
    for number in range(len(views), PHOTOS):
        Path(f"flight/{number}.jpg").hardlink_to(f"flight/{number % len(views)}.jpg")


def write_scene() -> None:
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 500_000, 0, -1, 5_000_000)}
    write_mosaic("scene.tif", "bridge", SCENE_SIDE, **place)


def write_map() -> None:
    Path("map").mkdir()
    transform = rasterio.Affine(DEGREES_A_PIXEL, 0, 0, 0, -DEGREES_A_PIXEL, MAP_SIDE * DEGREES_A_PIXEL / 2)
    crs = f"+proj=longlat +R={MOON_KM * 1000}"
    boxes = write_mosaic("map/moon.tif", "crater", MAP_SIDE, crs=crs, transform=transform)
    kilometres = (boxes[:, 3] - boxes[:, 1]) * math.radians(DEGREES_A_PIXEL) * MOON_KM
    rows = np.column_stack([*transform * tuple((boxes[:, :2] + boxes[:, 2:]).T / 2), kilometres])
    np.savetxt("map/craters.csv", rows, "%.5f", ",", header="lon,lat,diameter_km", comments="")


def write_sets() -> None:
    for task in "nest", "crater", "bridge":
        write_demo(task, Path(task), 40)
    write_large_set(Path("large"), 1000)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        {"flight": write_flight, "scene": write_scene, "map": write_map, "sets": write_sets}[name]()
