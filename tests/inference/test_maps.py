"""Positions, sizes and areas in the files of `predict`, against spherical geometry."""

import json
import math
import re

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import ExifTags, Image
from rasterio.crs import CRS
from rasterio.warp import transform as reproject

from tests.sources.maps import on_rasters
from tests.sources.sets import read

MOON = 1737.4
DEGREE = math.radians(MOON * 1000)
FLAT, SPHERE = f"+proj=eqc +R={MOON * 1000}", f"+proj=longlat +R={MOON * 1000}"


def moon(crs, transform, craters, size=(500, 400)):
    """Draws white circles on the ground: each a longitude, a latitude and a diameter in km."""
    x, y = transform @ tuple(np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5))
    lon, lat = np.radians(reproject(crs, SPHERE, x.ravel(), y.ravel())).reshape(2, *x.shape)
    pixels = np.full(x.shape, 10, np.uint8)
    for east, north, km in craters:
        east, north = math.radians(east), math.radians(north)
        cosine = np.sin(lat) * math.sin(north) + np.cos(lat) * math.cos(north) * np.cos(lon - east)
        pixels[cosine > math.cos(km / 2 / MOON)] = 250
    return pixels


def centred(lon, lat, turn=0, flip=-1):
    return (
        Affine.translation(lon, lat)
        @ Affine.rotation(turn)
        @ Affine.scale(100, 100 * flip)
        @ Affine.translation(-250, -200)
    )


MAPS = {
    "equator": (FLAT, centred(30 * DEGREE, 0), (30.1, 0.1)),
    "60 degrees": (FLAT, centred(30 * DEGREE, 60 * DEGREE), (30.1, 60.1)),
    "across 180, south up": (FLAT, centred(180 * DEGREE, -60 * DEGREE, flip=1), (-179.7, -60)),
    "turned": (FLAT, centred(0, 45 * DEGREE, turn=35), (0.1, 45.1)),
    "degrees to 360": (SPHERE, Affine(1 / 300, 0, 350, 0, -1 / 300, 61), (-9.2, 60.4)),
    "pole": (f"+proj=stere +lat_0=-90 +R={MOON * 1000}", centred(0, 0), (100, -89.8)),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_crater_has_its_true_place_and_size(name, predict, geotiff, table, tmp_path):
    crs, transform, (lon, lat) = MAPS[name]
    source = geotiff("a.tif", pixels := moon(crs, transform, [(lon, lat, 3)]), crs, transform)
    assert predict("crater", source)[0] == 0
    (row,) = table("craters.csv")
    assert float(row["diameter_km"]) == pytest.approx(3, rel=0.03) and float(row["lat"]) == pytest.approx(
        lat, abs=0.004
    )
    assert float(row["lon"]) == pytest.approx(lon, abs=0.004 / math.cos(math.radians(lat)))
    features = json.loads((tmp_path / "p/craters.geojson").read_text())
    assert CRS.from_wkt(features["crs"]["properties"]["name"]).to_dict()["R"] == MOON * 1000
    assert features["features"][0]["geometry"]["coordinates"] == [float(row["lon"]), float(row["lat"])]
    with rasterio.open(tmp_path / "p/masks/a.tif") as mask, rasterio.open(source) as raster:
        assert (mask.crs, mask.transform) == (raster.crs, raster.transform)
        assert (mask.read(1)[pixels == 250] == 255).mean() > 0.97 and set(np.unique(mask.read(1))) == {0, 255}


@pytest.mark.parametrize(
    ("driver", "name"),
    [("ISIS3", "a.cub"), ("PDS4", "a.xml"), ("VICAR", "a.vic"), ("PNG", "a.png"), ("JP2OpenJPEG", "a.jp2")],
)
def test_other_formats_on_a_map(driver, name, by_rows, predict, geotiff, table, tmp_path):
    crs, transform, (lon, lat) = MAPS["equator"]
    geotiff(f"in/{name}", moon(crs, transform, [(lon, lat, 3)]), crs, transform, driver)
    assert predict("crater", "in")[0] == 0
    (row,) = table("craters.csv")
    assert (float(row["lon"]), float(row["lat"])) == pytest.approx((lon, lat), abs=0.005)


PDS3 = """PDS_VERSION_ID = PDS3
RECORD_TYPE = FIXED_LENGTH
RECORD_BYTES = 1000
^IMAGE = {pointer}
TARGET_NAME = MOON
OBJECT = IMAGE_MAP_PROJECTION
  MAP_PROJECTION_TYPE = EQUIRECTANGULAR
  A_AXIS_RADIUS = 1737.4 <KM>
  B_AXIS_RADIUS = 1737.4 <KM>
  C_AXIS_RADIUS = 1737.4 <KM>
  CENTER_LATITUDE = 0.0 <DEG>
  CENTER_LONGITUDE = 180.0 <DEG>
  MAP_SCALE = 0.1 <KM/PIXEL>
  LINE_PROJECTION_OFFSET = 199.5
  SAMPLE_PROJECTION_OFFSET = -0.5
END_OBJECT = IMAGE_MAP_PROJECTION
OBJECT = IMAGE
  LINES = 400
  LINE_SAMPLES = 500
  SAMPLE_TYPE = MSB_INTEGER
  SAMPLE_BITS = 16
  MISSING_CONSTANT = -32768
END_OBJECT = IMAGE
END
"""


@pytest.mark.parametrize(("detached", "source"), [(False, "in"), (True, "in"), (True, "in/A.IMG")])
def test_pds3(detached, source, by_rows, predict, table, tmp_path):
    values = moon(f"{FLAT} +lon_0=180", Affine(100, 0, 0, 0, -100, 20_000), [(-179.5, 0.1, 12)]).astype(int) * 15
    values[:, 300:] = -32768
    label, content = PDS3.format(pointer='"A.IMG"' if detached else 2).encode(), values.astype(">i2").tobytes()
    (tmp_path / "in").mkdir()
    (tmp_path / "in/A.IMG").write_bytes(content if detached else label.ljust(1000) + content)
    if detached:
        (tmp_path / "in/A.LBL").write_bytes(label)
    assert predict("crater", source)[0] == 0
    (row,) = table("craters.csv")
    assert (float(row["lon"]), float(row["lat"])) == pytest.approx((-179.5, 0.1), abs=0.005)
    area = re.search(r"area = (.+)", (tmp_path / "p/craterstats/A.diam").read_text())[1]
    assert (float(row["diameter_km"]), float(area)) == pytest.approx((12, 30 * 40), rel=0.03)


def zone(width, south, north):
    return MOON**2 * math.radians(width) * (math.sin(math.radians(north)) - math.sin(math.radians(south)))


def count(folder):
    diam, scc = ((folder / f"p/craterstats/a.{suffix}").read_text() for suffix in ("diam", "scc"))
    area = re.search(r"^area = ([\d.]+)$", diam, re.M)[1]
    assert f"Total_area = {area} <km^2>" in scc
    return float(area), len(diam.partition("lon, lat\n")[2].splitlines()) - 1, scc


def test_the_counted_area_leaves_out_nodata_and_follows_a_polygon(predict, geotiff, tmp_path):
    transform = Affine(0.01, 0, 178, 0, -0.01, 62)
    pixels = moon(SPHERE, transform, [(179.5, 59, 6), (-179, 60, 6), (-177.5, 59, 6)])
    pixels[:100] = 0
    source = geotiff("a.tif", pixels, SPHERE, transform, nodata=0)
    assert predict("crater", source)[0] == 0
    assert count(tmp_path)[:2] == (pytest.approx(zone(5, 58, 61), rel=1e-4), 3)

    outer = [[179, 58.5], [-178, 58.5], [-178, 70], [179, 70]]
    hole = [[-179.5, 59.5], [-178.5, 59.5], [-178.5, 60.5], [-179.5, 60.5]]
    (tmp_path / "area.json").write_text(json.dumps({"type": "Polygon", "coordinates": [outer, hole]}))
    assert predict("crater", source, "--area", "area.json")[0] == 0
    area, craters, scc = count(tmp_path)
    assert (area, craters) == (pytest.approx(zone(3, 58.5, 61) - zone(1, 59.5, 60.5), rel=1e-3), 1)
    assert "\text\t" in scc and "\tint\t" in scc

    (tmp_path / "area.json").write_text('{"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1]]]}')
    assert "--area covers none of its ground" in predict("crater", source, "--area", "area.json")[1]
    (tmp_path / "area.json").write_text(json.dumps({"type": "Polygon", "coordinates": [[[179, 58.1], *outer[:2]]]}))
    assert "No crater was found within --area" in predict("crater", source, "--area", "area.json")[1]
    assert not list((tmp_path / "p/craterstats").iterdir())


def test_an_area_that_one_map_cannot_show_does_not_stop_the_rest(predict, geotiff, table, tmp_path):
    crs, transform, (lon, lat) = MAPS["equator"]
    pixels = moon(crs, transform, [(lon, lat, 3)])
    geotiff("in/0.tif", pixels, f"+proj=ortho +lon_0=-150 +R={MOON * 1000}", centred(0, 0))
    geotiff("in/a.tif", pixels, crs, transform)
    (tmp_path / "area.json").write_text('{"type": "Polygon", "coordinates": [[[29, -1], [31, -1], [30, 2]]]}')
    status, printed = predict("crater", "in", "--area", "area.json")
    assert status == 2 and "0.tif: The polygon of --area" in printed and count(tmp_path)[1] == 1


@pytest.mark.parametrize(
    "text", ["", "[1]", '{"type": "Point"}', '{"type": "Polygon", "coordinates": [[[9e5, 0], [1, 0], [1, 1]]]}']
)
def test_an_area_that_is_no_polygon_is_refused(text, predict, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    (tmp_path / "area.json").write_text(text)
    status, printed = predict("crater", "a.png", "--area", "area.json")
    assert status == 2 and "--area area.json" in printed


def test_boxes_are_anticlockwise_polygons_cut_at_180(predict, geotiff, tmp_path):
    pixels = np.zeros((200, 256), np.uint8)
    pixels[20:60, 20:40] = pixels[100:140, 80:140] = 255
    assert predict("bridge", geotiff("a.tif", pixels, "EPSG:4326", Affine(0.01, 0, 179, 0, -0.01, 1)))[0] == 0
    document = json.loads((tmp_path / "p/detections.geojson").read_text())
    shapes = {feature["geometry"]["type"]: feature["geometry"]["coordinates"] for feature in document["features"]}
    rings = np.array([shapes["Polygon"], *shapes["MultiPolygon"]])[:, 0]
    bounds = [[179.2, 0.4, 179.4, 0.8], [179.8, -0.4, 180, 0], [-180, -0.4, -179.6, 0]]
    np.testing.assert_allclose(np.hstack([rings.min(1), rings.max(1)]), bounds, atol=1e-6)
    x, y = rings.transpose(2, 0, 1)
    assert ((x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]).sum(1) > 0).all() and "crs" not in document


@pytest.mark.parametrize("format", ["geojson", "table"])
@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:4326", Affine(0.01, 0, 179, 0, -0.01, 1)), ("EPSG:32633", centred(5e5, 4e6, 35)), (FLAT, centred(0, 0))],
)
def test_detections_read_back_as_labels(format, crs, transform, predict, geotiff, tmp_path):
    pixels = np.zeros((200, 256), np.uint8)
    pixels[20:60, 20:40] = pixels[100:140, 80:140] = 255
    assert predict("bridge", geotiff("a.tif", pixels, crs, transform))[0] == 0
    found = read(tmp_path, label_format=format, block_px=256)
    assert found.classes == ["bridge"] and not found.problems
    np.testing.assert_allclose(on_rasters(found), [[20, 20, 40, 60], [80, 100, 140, 140]], atol=0.01)


def gps(degrees):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "S", 2: (degrees, 0.0, 0.0), 3: "E", 4: (2 * degrees, 0.0, 0.0)})
    return exif


def test_a_camera_position_is_named_as_such_and_bodies_stay_apart(predict, geotiff, table, tmp_path):
    pixels = np.zeros((200, 256), np.uint8)
    pixels[20:60, 20:40] = 255
    geotiff("in/c.tif", pixels, FLAT, centred(0, 0))
    for name, degrees in ("a", 0.0), ("b", 12.0):
        Image.fromarray(pixels).save(tmp_path / f"in/{name}.jpg", exif=gps(degrees))
    status, printed = predict("bridge", "in")
    assert status == 0 and "b.jpg: A photo's lon,lat are where its camera was" in printed
    no_fix, photo, raster = (list(row.values())[7:] for row in table("detections.csv"))
    assert list(table("detections.csv")[0])[7:] == ["lon", "lat", "camera_lon", "camera_lat"]
    assert no_fix == [""] * 4 and list(map(float, photo)) == [24, -12] * 2 and all(raster[:2]) and not any(raster[2:])
    (feature,) = json.loads((tmp_path / "p/detections.geojson").read_text())["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]["position_of"]) == ([24, -12], "camera")
    assert "c.tif" in (tmp_path / "p/detections.1737km.geojson").read_text()


def test_a_photos_craters_read_back_in_pixels(predict, tmp_path):
    pixels = np.zeros((100, 120), np.uint8)
    pixels[20:60, 30:70] = 255
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=gps(12.0))
    assert predict("crater", "a.jpg")[0] == 0
    assert on_rasters(read(tmp_path, "craters")).tolist() == [[30, 20, 70, 60]]


def test_a_geotiff_that_kept_its_cameras_tags_is_on_its_map(predict, table, tmp_path):
    pixels, tags = np.zeros((200, 256), np.uint8), gps(12.0)
    pixels[20:60, 20:40] = 255
    tags[ExifTags.IFD.GPSInfo] = tags.get_ifd(ExifTags.IFD.GPSInfo)
    scale, tie_point, wgs_84 = (0.01, 0.01, 0.0), (0.0, 0.0, 0.0, 5.0, 1.0, 0.0), (1024, 0, 1, 2, 2048, 0, 1, 4326)
    tags.update({33550: scale, 33922: tie_point, 34735: (1, 1, 0, 2, *wgs_84)})
    Image.fromarray(pixels).save(tmp_path / "a.tif", exif=tags)
    assert predict("bridge", "a.tif")[0] == 0
    (row,) = table("detections.csv")
    assert (float(row["lon"]), float(row["lat"])) == pytest.approx((5.3, 0.6))


def test_metres_tagged_as_degrees_are_named_as_the_cause_of_missing_positions(predict, geotiff, table):
    pixels = np.zeros((128, 128), np.uint8)
    pixels[40:60, 40:60] = 255
    status, printed = predict("crater", geotiff("a.tif", pixels, "EPSG:4326", Affine(100, 0, 5e5, 0, -100, 4e6)))
    assert status == 0 and "no longitude or latitude for 1 finding," in printed and len(table("craters.csv")) == 1
    assert "No crater was found on the map" in printed
