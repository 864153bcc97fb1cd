"""Scenes that the cache does not hold, and maps, on their way to the network."""

import csv
import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from datamodules import BridgeDataModule, CraterDataModule
from datamodules.geometry.boxes import centres, diameters
from datamodules.loading import EpochSampler
from datamodules.sources.record import IGNORE
from tests.sources.maps import EAST, crater_field, ground, on_rasters, outlines, scattered, town
from tests.sources.sets import put, read, voc


def bright_boxes(root, suffix):
    for index in range(3):
        pixels, boxes = ground(512, 512, index)[0], scattered(index, 12).tolist()
        for left, top, right, bottom in boxes:
            pixels[top:bottom, left:right] = 255
        put(root / f"{index}.xml", voc([("crater", box) for box in boxes], None))
        Image.fromarray(pixels).save(root / f"{index}{suffix}")


def counting(data):
    """The areas that are read from disk from now on."""
    areas, load = [], data.load_record
    data.load_record = lambda record, **how: areas.append(record.width * record.height) or load(record, **how)
    return areas


def test_of_an_unheld_raster_only_the_windows_are_read(tmp_path):
    bright_boxes(tmp_path, ".tif")
    held, unheld = (CraterDataModule(tmp_path, 64, cache_gb=cap) for cap in (1, 0))
    areas = counting(unheld)
    for ours, theirs in zip(unheld.train_dataloader(), held.train_dataloader(), strict=True):
        assert ours.images.equal(theirs.images) and ours.planes.equal(theirs.planes)
        assert all(np.array_equal(a.boxes, b.boxes) for a, b in zip(ours.objects, theirs.objects, strict=True))
    assert areas == [64 * 64] * 128


@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_boxes_lie_on_their_objects_in_resized_windows(tmp_path, suffix):
    bright_boxes(tmp_path, suffix)
    data = BridgeDataModule(tmp_path, 64, cache_gb=0)
    assert 256 < data.framing.long_side < 512
    insides = [
        image[top + 3 : bottom - 1, left + 3 : right - 1]
        for stack in data.train_dataloader()
        for image, objects in zip(stack.images, stack.objects, strict=True)
        for left, top, right, bottom in objects.boxes.clip(0, 64).round().astype(int)
        if min(right, bottom) > 1
    ]
    assert len(insides) > 20 and all((inside > 200).all() for inside in insides)


def test_an_unheld_photo_is_decoded_once_for_many_windows(tmp_path):
    bright_boxes(tmp_path, ".png")
    data = CraterDataModule(tmp_path, 64, cache_gb=0)
    areas = counting(data)
    assert sum(len(stack.images) for stack in data.train_dataloader()) == 128 and len(areas) == 8
    records = data.records("train")
    keys = [key for rank in (0, 1) for key in EpochSampler(records, data.framing, 4, 0, rank, 2, costly=[0])]
    assert len(set(keys)) == 128 and Counter(index for index, _ in keys) == {0: 64, 1: 64}


def test_ground_that_another_split_has_never_reaches_training(tmp_path):
    town(tmp_path / "a.tif")
    town(tmp_path / "b.tif", ground(512, 512, 1), EAST + 140)
    outlines(tmp_path / "all.geojson", scattered(0).tolist())
    data = CraterDataModule(tmp_path, 64, block_px=128)
    samples = [sample for sample in data.samples("train").held if sample.record.hidden]
    assert samples
    for sample in samples:
        area = sample.record.hidden[0].slices
        assert not sample.pixels[area].any() and not sample.valid[area].any() and (sample.mask[area] == IGNORE).all()


def test_a_map_through_fit_and_test_and_its_results_as_labels(tmp_path, cli):
    root, run = tmp_path / "moon", tmp_path / "run"
    crater_field(root)
    status, printed = cli("crater", "check", "--data.root", root, "--data.test_fraction", 0.2, "--report", "true")
    assert status == 0 and "512×512 · 16 blocks" in (tmp_path / "check.html").read_text("utf-8"), printed
    small = "--data.image_size", 128, "--data.batch_size", 4, "--model.pretrained", "false", "--trainer.max_steps", 2
    status, printed = cli("crater", "fit", "--data.root", root, "--data.test_fraction", 0.2, "--run_dir", run, *small)
    assert status == 0, printed
    with (run / "split.csv").open(encoding="utf-8-sig") as file:
        sides = Counter(row["split"] for row in csv.DictReader(file))
    root = root.rename(tmp_path / "moved")
    status, printed = cli(
        "crater", "test", "--ckpt_path", run / "best.ckpt", "--data.root", root, "--run_dir", "scored"
    )
    assert status == 0 and json.loads((tmp_path / "scored/summary.json").read_text())["images"] == sides["test"] == 3

    found = root / "found"
    how = "--weights", run / "best.ckpt", "--source", root / "moon.tif", "--threshold", 0.002, "--report", "false"
    assert cli("crater", "predict", *how, "--out", found)[0] == 0
    with (found / "craters.csv").open(encoding="utf-8-sig") as file:
        written = np.array([[float(row[key]) for key in ("x", "y", "diameter")] for row in csv.DictReader(file)])
    (root / "list.csv").unlink()
    for format in "geojson", "catalogue":
        boxes = on_rasters(read(root, "craters", label_format=format, diameter_km=[0, 1000], unlabelled="background"))
        circles = np.column_stack([centres(boxes), diameters(boxes)])
        assert 0 < len(circles) == len(written) and KDTree(circles).query(written)[0].max() < 0.1
