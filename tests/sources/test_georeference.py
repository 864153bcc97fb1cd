"""Positions and ground sizes, against formulas worked by hand."""

import math

import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rasterio.crs import CRS

from datamodules.errors import InputError
from datamodules.sources.georeference import Georeference, read_georeference

MOON = 1737400
DEGREE = math.radians(MOON)
FLAT, POLAR = f"+proj=eqc +R={MOON}", f"+proj=stere +lat_0=-90 +R={MOON}"
MAPS = {
    "moon across 180": (FLAT, Affine(100, 0, 179 * DEGREE, 0, -100, 61 * DEGREE)),
    "moon centred on 180": (f"{FLAT} +lon_0=180", Affine(100, 0, -5e4, 0, -100, 0)),
    "moon in degrees to 360": ("IAU_2015:30100", Affine(0.01, 0, 350, 0, -0.01, 5)),
    "moon by its code": ("IAU_2015:30110", Affine(100, 0, 0, 0, 100, 0)),
    "pole": (POLAR, Affine(100, 0, -5e4, 0, -100, 5e4)),
    "turned UTM": ("EPSG:32633", Affine.translation(5e5, 6e6) @ Affine.rotation(30) @ Affine.scale(2, -2)),
    "UTM across 180": ("EPSG:32660", Affine(100, 0, 7.8e5, 0, -100, 1e5)),
    "web map across 180": ("EPSG:3857", Affine(100, 0, 2e7, 0, -100, 1e5)),
    "with heights": ("EPSG:32633+5773", Affine(1, 0, 5e5, 0, -1, 6e6)),
    "with a datum shift": ("+proj=utm +zone=33 +ellps=intl +towgs84=-87,-98,-121", Affine(1, 0, 5e5, 0, -1, 6e6)),
}


def place(crs, transform):
    return Georeference(CRS.from_user_input(crs), transform, (1000, 1000))


@pytest.mark.parametrize("name", MAPS)
def test_positions_lead_back_to_their_pixels(name, tmp_path):
    crs, transform = MAPS[name]
    shape = {"width": 1000, "height": 1000, "count": 1, "dtype": "uint8", "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", crs=crs, transform=transform, **shape).close()
    where, pixels = read_georeference(tmp_path / "a.tif"), np.random.default_rng(0).uniform(0, 1000, (50, 2))
    positions = where.to_lonlat(pixels)
    assert (np.abs(positions) <= (180, 90)).all()
    assert where.on_earth == ("moon" not in name and name != "pole")
    for turn in 0, 360:
        np.testing.assert_allclose(where.from_lonlat(positions + np.array([turn, 0])), pixels, atol=0.01)


def test_a_pixel_at_60_degrees_is_half_as_wide():
    where, pixel = place(*MAPS["moon across 180"]), np.array([[2 * DEGREE / 100, DEGREE / 100]])
    np.testing.assert_allclose(where.to_lonlat(pixel), [[-179, 60]])
    np.testing.assert_allclose(where.jacobian(pixel), [[[50, 0], [0, -100]]], atol=1e-3)


def test_scale_at_a_pole_and_on_a_central_meridian():
    assert place(*MAPS["pole"]).metres_per_pixel == pytest.approx(100)
    assert place(*MAPS["turned UTM"]).metres_per_pixel == pytest.approx(2 / 0.9996)


def test_points_that_the_map_cannot_show_are_nan():
    where = place(f"+proj=ortho +R={MOON}", Affine(100, 0, 0, 0, -100, 0))
    np.testing.assert_allclose(where.from_lonlat([[0, 0], [170, 0], [0, 95]]), [[0, 0], [np.nan] * 2, [np.nan] * 2])


def test_other_systems_must_be_on_the_same_body():
    np.testing.assert_allclose(
        place("EPSG:4326", Affine(0.01, 0, 14, 0, -0.01, 1)).from_crs([[5e5, 0]], "EPSG:32633"), [[100, 100]]
    )
    with pytest.raises(InputError, match="6378 km"):
        place(*MAPS["pole"]).from_crs([[0, 0]], "EPSG:4326")


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_a_plain_image_is_on_no_map(name, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / name)
    assert read_georeference(tmp_path / name) is None
