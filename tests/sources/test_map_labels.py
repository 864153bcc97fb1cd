"""Catalogues and GeoJSON land on the right pixels."""

import math
import random

import numpy as np
import pytest
import rasterio

from datamodules.errors import InputError
from datamodules.sources.dataset import inspect_set
from datamodules.sources.masks import read_mask
from datamodules.sources.options import SourceOptions

from .maps import (
    MOON,
    MOON_KM,
    UTM,
    catalogue,
    collection,
    feature,
    ground,
    km_a_pixel,
    moon,
    on_rasters,
    outlines,
    ring,
    town,
)
from .sets import labelled, objects_of, photo, problems, put, raster, read, said
from .test_properties import damage

KM = 20 * km_a_pixel()
BOXES = [(10, 20, 50, 45), (300, 400, 330, 440)]
ROBBINS = "CRATER_ID,LAT_CIRC_IMG,LON_CIRC_IMG,LAT_ELLI_IMG,LON_ELLI_IMG,DIAM_CIRC_SD_IMG,DIAM_CIRC_IMG"


@pytest.mark.parametrize(
    "text",
    [
        f"Lon,Lat,Diam_km\n-159,0.5,{KM}\n10,0,5",
        f"{ROBBINS}\n04-1,0.5,201,,,0.1,{KM}\n04-2,80,201,1,1,0.1,5",
        f"LATITUDE_CIRCLE_IMAGE\tLONGITUDE_CIRCLE_IMAGE\tDEPTH_RIM\tDIAM_CIRCLE_IMAGE\n0.5\t-159\t1\t{KM}",
        f'"Radius (deg)",Long,Lat,"Diameter (km)",d/D\n3,-159,0.5,{KM},0.2',
        f"\ufeffMy craters\r\n\r\nLongitude [°];Latitude [°];Radius (m)\r\n-159;0,5;{KM * 500}\r\n;;".replace(".", ","),
        f"# lon_west, lat, D\n# a remark\n159, 0.5, {KM}",
        f"x_coord,y_coord,DiamKM\n159° W,0.5N,{KM}",
        f"image,x,y,diameter,score,lon,lat,diameter_km\nelsewhere.tif,1,1,7,0.9,-159,0.5,{KM}",
    ],
)
@pytest.mark.parametrize("west", [-160, 200])
def test_catalogues_as_they_are_published(tmp_path, text, west):
    moon(tmp_path / "moon.tif", west)
    put(tmp_path / "list.csv", text)
    assert on_rasters(read(tmp_path, "craters")) == pytest.approx(np.array([[90, 40, 110, 60]]), abs=0.01)


def test_a_circle_at_sixty_degrees_is_twice_as_wide_and_may_lie_across_180(tmp_path):
    moon(tmp_path / "moon.tif", 178, 61)
    catalogue(tmp_path / "list.csv", [(-179.5, 60, KM)])
    found = read(tmp_path, "craters", block_px=400)
    assert on_rasters(found) == pytest.approx(np.array([[230, 90, 270, 110]]), abs=0.01)
    assert read_mask(found.records[0]).sum() == pytest.approx(math.pi * 200, rel=0.05)


@pytest.mark.parametrize(
    ("projection", "lon", "lat"),
    [("stere +lat_0=-90", 130, -89.9), ("sinu", 60, 50), ("eqc +lon_0=180", -100, -55), ("ortho +lat_0=20", 50, 40)],
)
@pytest.mark.parametrize("turn", [0, 35])
def test_a_crater_covers_the_pixels_within_its_radius_on_the_ground(tmp_path, projection, lon, lat, turn):
    crs = f"+proj={projection} +R=1737400"
    (x,), (y,) = rasterio.warp.transform(MOON, crs, [lon], [lat])
    shift = rasterio.Affine.translation
    transform = shift(x, y) @ rasterio.Affine.rotation(turn) @ rasterio.Affine.scale(100, -100) @ shift(-100, -100)
    raster(tmp_path / "a.tif", ground(200, 200), crs=crs, transform=transform)
    catalogue(tmp_path / "list.csv", [(lon, lat, 8), (lon + 180, -lat, 8)])
    columns, rows = np.indices((200, 200))[::-1].reshape(2, -1) + 0.5
    lons, lats = np.radians(rasterio.warp.transform(crs, MOON, *(transform @ (columns, rows))))
    lon, lat = np.radians([lon, lat])
    inside = np.arccos((np.sin(lats) * np.sin(lat) + np.cos(lats) * np.cos(lat) * np.cos(lons - lon)).clip(max=1))
    inside = inside.reshape(200, 200) * MOON_KM < 4
    drawn = read_mask(read(tmp_path, "craters", block_px=200).records[0]) == 1
    assert (drawn & inside).sum() / (drawn | inside).sum() > 0.94


def test_specks_and_basins_are_left_out_aloud_unless_asked_for(tmp_path):
    moon(tmp_path / "moon.tif")
    catalogue(tmp_path / "list.csv", [(21, 0, KM), (22, 0, KM / 10), (22, 0, 2400)])
    found = read(tmp_path, "craters")
    assert len(on_rasters(found)) == 1 and "left as background (--data.diameter_km chooses): 2" in said(found)
    assert on_rasters(read(tmp_path, "craters", diameter_km=[0.1, 1]))[:, 0] == pytest.approx([199])


@pytest.mark.parametrize("crs", [None, "urn:ogc:def:crs:OGC:1.3:CRS84", "urn:ogc:def:crs:EPSG::32633", "undeclared"])
@pytest.mark.parametrize("name", ["town.geojson", "labels/all.json"])
def test_geojson_in_degrees_or_on_a_map(tmp_path, crs, name):
    town(tmp_path / "town.tif")
    rings = [ring(box, crs is None or "CRS84" in crs) for box in BOXES]
    features = [
        feature("Polygon", [rings[0]], Class="dam", name="Hoover"),
        feature("MultiPolygon", [[[[*point, 9] for point in rings[1]]]], Class="pier"),
        feature("LineString", rings[0]),
        {"type": "Feature", "properties": None, "geometry": None},
    ]
    put(tmp_path / name, collection(features, None if crs == "undeclared" else crs))
    found = read(tmp_path, block_px=512)
    assert objects_of(found) == {"town.tif": [("dam", BOXES[0]), ("pier", BOXES[1])]}
    assert "Points and lines, skipped: 2" in said(found)


def test_where_a_class_comes_from(tmp_path):
    town(tmp_path / "town.tif")
    outlines(tmp_path / "dams.geojson", BOXES[:1], kind="arch")
    assert read(tmp_path).classes == ["object"]
    assert read(tmp_path, classes=["weir"]).classes == ["weir"]
    assert read(tmp_path, class_field="Kind").classes == ["arch"]
    outlines(tmp_path / "piers.geojson", BOXES[1:])
    assert read(tmp_path).classes == ["dams", "piers"]
    assert "has no 'kind'" in problems(tmp_path, class_field="kind")["piers.geojson"]


def test_a_file_with_a_rasters_name_labels_only_that_raster(tmp_path):
    for year, box in zip((2019, 2024), BOXES, strict=True):
        town(tmp_path / f"{year}.tif", ground(512, 512, year))
        outlines(tmp_path / f"labels/{year}.geojson", [box], label="dam")
    expected = {"2019.tif": [("dam", BOXES[0])], "2024.tif": [("dam", BOXES[1])]}
    assert objects_of(read(tmp_path, block_px=512)) == expected


def test_an_outline_on_the_far_side_does_not_span_the_raster(tmp_path):
    moon(tmp_path / "moon.tif", -180, 90, 1, ground(360, 180))
    across = [[170, 0], [179, 0], [179, 9], [170, 9], [-179, 5], [170, 0]]
    put(tmp_path / "a.geojson", collection([feature("Polygon", [across])]))
    assert on_rasters(read(tmp_path, block_px=360)).tolist() == [[350, 81, 359, 90]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "lon,lat,diam\n21,0,5\n21,,5\n21,95,5", "line 3: lat is missing; line 4: longitude 21, latitude 95"),
        ("a.csv", "lon,lat,diam\n21,5,0,5,5,2", "6 cells under 3 titles"),
        ("a.csv", "lon,lat,size\n21,0,5", "longitude, latitude and diameter"),
        ("a.csv", "lon,lat,diam\n0,21,5", "They span x 0 to 0, y 21 to 21; moon.tif spans x 20 to 24, y -1 to 1"),
        ("a.geojson", "{", "malformed"),
        ("a.geojson", collection([feature("Point", [0, 121], diameter=5)]), "Longitude must come first"),
        ("a.geojson", collection([feature("Point", [1, 1], diameter=5)], UTM), "radius 6378 km"),
        ("a.geojson", collection([], "/some/file.prj"), "Give a code such as"),
    ],
)
def test_wrong_map_labels_are_refused_with_their_cause(tmp_path, name, content, cause):
    moon(tmp_path / "moon.tif")
    put(tmp_path / name, content)
    with pytest.raises(InputError) as refusal:
        read(tmp_path, "craters")
    assert name in str(refusal.value) and cause in str(refusal.value)


def test_an_image_on_no_map_is_named_as_the_cause(tmp_path):
    photo(tmp_path / "a.png")
    catalogue(tmp_path / "list.csv", [(21, 0, 5)])
    with pytest.raises(InputError, match="on a map, but no image is"):
        read(tmp_path, "craters")


def test_tables_in_pixels_and_results_that_lie_in_a_labelled_set(tmp_path):
    photo(tmp_path / "b.jpg")
    put(tmp_path / "found/predict.json", "{}")
    put(tmp_path / "found/detections.csv", "image,label,score,xmin,ymin,xmax,ymax\nb.jpg,'=kite,0.9,1,2,30,40\n")
    assert objects_of(read(tmp_path)) == {"b.jpg": [("=kite", (1, 2, 30, 40))]}
    labelled(tmp_path, "a")
    put(tmp_path / "b.csv", "time,lon,lat\n1,2,3\n")
    found = read(tmp_path)
    assert objects_of(found)["b.jpg"] == [] and "Results of predict, not used" in said(found) and not found.problems


SAMPLES = {
    "a.csv": "image,x,y,diameter,lon,lat,diameter_km\nmoon.tif,5,5,9,21,0.5,6\nmoon.tif,9,9,9,,,\n",
    "a.geojson": collection(
        [feature("Point", [21, 0], diameter_km=6), feature("Polygon", [[[21, 0], [22, 0], [22, 1]]], label="crater")],
        "IAU_2015:30100",
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_map_label_gives_sound_records_or_a_message(tmp_path, name, rounds=40):
    moon(tmp_path / "moon.tif", per_degree=20, pixels=ground(80, 40))
    rng, outcomes = random.Random(0), set()
    for _ in range(rounds):
        put(tmp_path / name, damage(SAMPLES[name].encode(), rng))
        found = inspect_set(SourceOptions(root=str(tmp_path)), "craters", scoring=True)
        outcomes.add(bool(found.problems))
        for record in found.records:
            assert np.isfinite(record.boxes).all() and read_mask(record).shape == (record.height, record.width)
    assert outcomes == {True, False}
