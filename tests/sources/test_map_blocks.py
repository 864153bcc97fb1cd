"""A map is cut into blocks, and nothing leaks between its splits."""

import numpy as np
import pytest
import rasterio

from datamodules.sources import dataset
from datamodules.sources.dataset import read_set
from datamodules.sources.images import read_record
from datamodules.sources.masks import read_mask
from datamodules.sources.options import SourceOptions
from datamodules.sources.record import IGNORE
from datamodules.sources.splits import write_split

from .maps import (
    EAST,
    MOON,
    NORTH,
    catalogue,
    crater_field,
    ground,
    km_a_pixel,
    moon,
    on_rasters,
    outlines,
    scattered,
    town,
)
from .sets import problems, put, raster, read, read_for_fit, said, sides_of


@pytest.mark.parametrize("seed", range(3))
def test_each_pixel_and_each_object_is_in_one_split(tmp_path, seed):
    boxes = scattered(seed)
    town(tmp_path / "town.tif")
    outlines(tmp_path / "all.geojson", boxes.tolist(), label="dam")
    found = read_for_fit(tmp_path, test_fraction=0.2, split_seed=seed)
    uses = np.zeros((512, 512), int)
    for record in found.records:
        uses[record.window.slices] += 1
        assert np.array_equal(
            read_record(record, found.pixels).pixels[..., 0], ground(512, 512)[0][record.window.slices]
        )
    assert (uses == 1).all() and set(sides_of(found).values()) == {"train", "val", "test"}
    assert len(on_rasters(found)) == len(boxes) == sum((~record.ignored).sum() for record in found.records)
    assert any(record.ignored.any() for record in found.records)


def test_a_crater_across_two_splits_is_taught_or_scored_in_only_one(tmp_path):
    moon(tmp_path / "moon.tif", pixels=ground(384, 128))
    rows = [(20 + x / 100, 0.36, 40 * km_a_pixel()) for x in (40, 120, 264, 340)]
    catalogue(tmp_path / "list.csv", rows)
    names = [f"moon.tif#xywh={left},0,128,128" for left in (0, 128, 256)]
    known = dict(zip(names, ("train", "train", "val"), strict=True))
    found = read_set(SourceOptions(root=str(tmp_path)), "craters", known_split=known)
    line = np.hstack([read_mask(record)[64] for record in found.records])
    assert line[[120, 135, 250, 264]].tolist() == [1, 1, IGNORE, 1]
    assert [record.counted.sum() for record in found.records] == [2, 0, 2]


@pytest.mark.parametrize("shift", [0, 70, 300, 500])
def test_rasters_of_the_same_ground_do_not_leak(tmp_path, shift):
    town(tmp_path / "a.tif")
    town(tmp_path / "b.tif", ground(512, 512, 1), EAST + 2 * shift, NORTH)
    outlines(tmp_path / "all.geojson", [*scattered(0).tolist(), *(scattered(1) + [shift, 0] * 2).tolist()])
    found, seen = read_for_fit(tmp_path, block_px=128), {side: np.zeros((512, 1024), bool) for side in ("train", "val")}
    for record in found.records:
        shown = np.ones((record.height, record.width), bool)
        for area in record.hidden:
            shown[area.slices] = False
        seen[record.split][record.window.moved(shift * (record.path.stem == "b"), 0).slices] |= shown
    assert not (seen["train"] & seen["val"]).any() and (seen["train"] | seen["val"]).sum() == 512 * (512 + shift)
    assert shift or not any(record.hidden for record in found.records)


def test_split_folders_are_kept_and_their_shared_ground_is_reported(tmp_path):
    town(tmp_path / "train/a.tif")
    town(tmp_path / "val/b.tif", ground(512, 512, 1), EAST + 800)
    outlines(tmp_path / "all.geojson", scattered(0, 200, 900).tolist())
    found = read_for_fit(tmp_path)
    assert all(record.name.startswith(record.split) for record in found.records)
    assert any("shows the same ground" in problem.message for problem in found.problems)


@pytest.mark.parametrize(("dtype", "fill", "nodata"), [("uint8", 0, 0), ("float32", -3.4e38, None), ("uint16", 0, 0)])
def test_nodata_is_left_out(tmp_path, dtype, fill, nodata):
    pixels = ground(512, 512).astype(dtype)
    pixels[..., :200] = fill
    crater_field(tmp_path, pixels=pixels, nodata=nodata)
    found = read(tmp_path, "craters")
    assert min(record.window.left for record in found.records) == 200
    assert sum(record.width * record.height for record in found.records) == 312 * 512
    assert on_rasters(found)[:, ::2].mean(1).min() >= 200
    assert found.pixels.deep_range == (None if dtype == "uint8" else (30, 89))


def test_ground_that_nobody_labelled_is_not_background(tmp_path):
    town(tmp_path / "town.tif", ground(1024, 512))
    outlines(tmp_path / "all.geojson", scattered(0, 200, 300).tolist())
    found = read(tmp_path, block_px=128)
    assert max(record.window.box[2] for record in found.records) == 384 and "outside the labelled area" in said(found)
    assert len(read(tmp_path, block_px=128, unlabelled="background").records) == 32


def test_empty_blocks_do_not_swamp_training(tmp_path):
    town(tmp_path / "town.tif")
    outlines(tmp_path / "all.geojson", [(x, y, x + 9, y + 9) for x in (5, 490) for y in (5, 490)])
    training = [record for record in read_for_fit(tmp_path, block_px=64).records if record.split == "train"]
    assert (len(training), sum(record.has_objects for record in training)) == (12, 3)


def test_a_remembered_or_written_split_keeps_its_blocks(tmp_path):
    root = tmp_path / "set"
    crater_field(root)
    first = read_for_fit(root, "craters", block_px=100, split_seed=4)
    write_split(first.records, tmp_path / "split.csv")
    for again in (
        read_set(SourceOptions(root=str(root), block_px=170), "craters", known_split=sides_of(first), scoring=True),
        read_for_fit(root, "craters", split_file=str(tmp_path / "split.csv")),
    ):
        assert list(sides_of(again).items()) == list(sides_of(first).items())
        assert all(np.array_equal(*map(read_mask, pair)) for pair in zip(again.records, first.records, strict=True))


def test_larger_squares_of_the_map_can_be_kept_together(tmp_path):
    crater_field(tmp_path)
    found = read_for_fit(tmp_path, "craters", block_px=64, group_by="map", block_km=60)
    sides = {(record.group, record.split) for record in found.records}
    assert 9 <= len(sides) == len({record.group for record in found.records}) <= 16


def test_a_scene_too_large_to_hold_is_cut_whatever_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "LARGEST_PHOTO", 500**2)
    mask = np.zeros((1, 512, 512), np.uint8)
    mask[:, 100:400, 120:140] = 255
    raster(tmp_path / "images/a.tif", ground(512, 512))
    raster(tmp_path / "masks/a.tif", mask)
    found = read_for_fit(tmp_path, "craters")
    assert len(found.records) > 4 and sum(record.mask_pixels for record in found.records) == 6000
    assert all(np.array_equal(read_mask(record) * 255, mask[0][record.window.slices]) for record in found.records)


def test_a_raster_cut_short_is_named(tmp_path):
    crater_field(tmp_path)
    put(tmp_path / "moon.tif", (tmp_path / "moon.tif").read_bytes()[:150_000])
    assert "cannot be decoded" in problems(tmp_path, "craters")["moon.tif"]


PDS_LABEL = """PDS_VERSION_ID = PDS3
RECORD_TYPE = FIXED_LENGTH
RECORD_BYTES = 400
^IMAGE = ("MOON.IMG", 1)
TARGET_NAME = MOON
OBJECT = IMAGE
 LINES = 200
 LINE_SAMPLES = 400
 SAMPLE_BITS = 8
 SAMPLE_TYPE = UNSIGNED_INTEGER
END_OBJECT = IMAGE
OBJECT = IMAGE_MAP_PROJECTION
 MAP_PROJECTION_TYPE = "SIMPLE CYLINDRICAL"
 A_AXIS_RADIUS = 1737.4 <KM>
 C_AXIS_RADIUS = 1737.4 <KM>
 CENTER_LATITUDE = 0.0
 CENTER_LONGITUDE = 0.0
 MAP_SCALE = 0.303233504 <KM/PIXEL>
 LINE_PROJECTION_OFFSET = 99.5
 SAMPLE_PROJECTION_OFFSET = -2000.5
END_OBJECT = IMAGE_MAP_PROJECTION
END
"""


@pytest.mark.parametrize("name", ["MOON.LBL", "moon.cub", "moon.xml"])
def test_planetary_formats(tmp_path, name):
    if name == "MOON.LBL":
        put(tmp_path / name, PDS_LABEL)
        put(tmp_path / "MOON.IMG", ground(400, 200).tobytes())
    else:
        metres = km_a_pixel() * 1000
        place = {
            "crs": MOON.replace("longlat", "eqc"),
            "transform": rasterio.Affine(metres, 0, 2000 * metres, 0, -metres, 100 * metres),
        }
        raster(tmp_path / name, ground(400, 200), driver="ISIS3" if name.endswith("cub") else "PDS4", **place)
    catalogue(tmp_path / "list.csv", [(21, 0.5, 20 * km_a_pixel())])
    found = read(tmp_path, "craters", block_px=400)
    assert [record.name for record in found.records] == [name] and not found.problems
    assert on_rasters(found) == pytest.approx(np.array([[90, 40, 110, 60]]), abs=0.01)
