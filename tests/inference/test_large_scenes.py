"""Choosing a scale, reading by rows, and going on after an interruption."""

import io
import json
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from affine import Affine
from PIL import Image
from rasterio.crs import CRS

from datamodules.card import Card
from datamodules.geometry.framing import Framing
from datamodules.geometry.tiling import spans_of
from datamodules.sources.georeference import Georeference
from datamodules.sources.images import PixelRule
from datamodules.sources.pixels import scrolling
from datamodules.sources.pixels.header import Header
from datamodules.sources.record import Record, Window
from datamodules.sources.scale import crater_framing_for, framing_for
from experiments import Predictor
from experiments.commands.export_tiles import unlabelled_pictures
from experiments.inference.planning import plan_for
from experiments.inference.results import occupying

UTM = "EPSG:32633", Affine(1, 0, 5e5, 0, -1, 0)
CHIPS = Framing(400, 400, usual_side=800, largest_side=1000)
MAPPED = replace(CHIPS, ground_scale=4.0, ground_spread=1.5)
PHOTO = 6000, 4000


def dotted(width, height):
    pixels = np.full((height, width), 20, np.uint8)
    y, x = np.ogrid[:height, :width]
    pixels[np.hypot(x % 70 - 30.5, y % 90 - 40.5) < 12] = 250
    return pixels


@pytest.mark.parametrize(
    ("task", "framing", "image", "metres", "options", "long_side"),
    [
        ("bridge", CHIPS, Header((1100, 700)), None, {}, 400),
        ("bridge", CHIPS, Header(PHOTO), None, {}, 3000),
        ("bridge", CHIPS, Header(PHOTO, is_jpeg=True), None, {}, 3000),
        ("bridge", CHIPS, Header(PHOTO, from_camera=True), None, {}, 400),
        ("bridge", CHIPS, Header(PHOTO), None, {"tile": False}, 400),
        ("bridge", CHIPS, Header(PHOTO), None, {"scale": 0.25}, 1500),
        ("bridge", CHIPS, Header(PHOTO), 3, {}, 3000),
        ("bridge", MAPPED, Header(PHOTO), 1, {}, 1500),
        ("bridge", MAPPED, Header((800, 800)), 2.5, {}, 400),
        ("bridge", MAPPED, Header((800, 800)), 8, {}, 1601),
        ("bridge", replace(CHIPS, largest_side=None), Header((300, 300)), None, {}, 150),
        ("nest", CHIPS, Header(PHOTO, is_jpeg=True), None, {}, 400),
        ("nest", CHIPS, Header(PHOTO, is_jpeg=True), None, {"tile": True}, 3000),
        ("nest", CHIPS, Header(PHOTO), None, {}, 3000),
        ("nest", CHIPS, Header((10_000, 10_000), is_jpeg=True), None, {}, 5000),
        ("nest", replace(CHIPS, usual_side=5472, largest_side=5472), Header(PHOTO), None, {}, 400),
        ("crater", Framing(400, None, True), Header(PHOTO, from_camera=True), 7, {}, 6000),
    ],
)
def test_the_scale_is_that_of_training(task, framing, image, metres, options, long_side):
    place = metres and Georeference(CRS.from_string(UTM[0]), UTM[1] @ Affine.scale(metres), image.size)
    card = Card(task, [task], PixelRule(3), framing, 0.5)
    plan = plan_for(card, image, place, options.get("tile"), options.get("scale"))
    assert plan.long_side == pytest.approx(long_side, abs=1) and (plan.notes or long_side == 400)


def test_training_records_its_scale(geotiff):
    path = geotiff("a.tif", np.zeros((300, 300), np.uint8), "EPSG:4326", Affine(1e-5, 0, 0, 0, -1e-5, 60))
    windows = [Record(path, "a.tif", 200, 200, window=Window(left, 0, 200, 200)) for left in (0, 100)]
    framing = framing_for(windows, 100)
    assert (framing.usual_side, framing.largest_side) == (200, None)
    assert (framing.ground_scale, framing.ground_stretch) == pytest.approx((2 * 1.114, 2), rel=0.005)
    assert crater_framing_for(windows, 100).ground_stretch == framing.ground_stretch
    assert (
        Card.from_plain(json.loads(json.dumps(Card("a", [], PixelRule(1), framing, 0.5).as_plain()))).framing == framing
    )


@pytest.mark.parametrize("seed", range(8))
def test_rows_are_those_of_the_image_resized_whole(seed, by_rows, tmp_path):
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(0, 256, (*random.integers(200, 500, 2), 3), np.uint8))
    image.save(tmp_path / "a.png")
    size = tuple(round(side * [1, 0.12, 0.44, 1.7][seed % 4]) for side in image.size)
    whole, ranges = (
        np.asarray(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=1)),
        [s[:2] for s in spans_of(size[1], 16)][seed // 4 :],
    )
    for (top, bottom), band in zip(
        ranges, scrolling.scroll(tmp_path / "a.png", "PNG", PixelRule(3), size, ranges), strict=True
    ):
        np.testing.assert_allclose(band.pixels.astype(int), whole[top:bottom], atol=1)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("scale", [1, 0.6])
def test_a_scene_read_by_rows_gives_every_object_and_its_mask(name, scale, by_rows, predict, table, tmp_path):
    Image.fromarray(pixels := dotted(700, 540)).save(tmp_path / name)
    status, printed = predict("crater", name, "--scale", scale)
    assert status == 0 and "Tiled at" in printed
    centres = sorted((round(float(row["x"]) / 10), round(float(row["y"]) / 10)) for row in table("craters.csv"))
    assert centres == [(x, y) for x in range(3, 70, 7) for y in range(4, 54, 9)]
    assert (np.asarray(Image.open(tmp_path / "p/masks/a.png")) // 255 == (pixels > 127)).mean() > 0.98
    assert not (tmp_path / "p/.unfinished").exists()


def test_a_deep_scene_is_stretched_once_and_its_fill_passed_over(by_rows, model, geotiff):
    values = dotted(700, 540) * np.linspace(0.9, 1, 700, dtype=np.float32) * 15 + 300
    values[:, 350:] = -3.4e38
    found = Predictor()(geotiff("a.tif", values, *UTM))
    assert len(found.boxes) == 30 and not found.mask[:, 350:].any() and "stretched" in found.notes[-1]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
def test_a_scene_that_is_cut_short_fails_alone(name, by_rows, predict, table, tmp_path):
    (tmp_path / "in").mkdir()
    for file in name, "b.png":
        Image.fromarray(dotted(700, 540)).save(tmp_path / "in" / file)
    content = (tmp_path / "in" / name).read_bytes()
    (tmp_path / "in" / name).write_bytes(content[: len(content) * 2 // 3])
    status, printed = predict("crater", "in")
    assert status == 2 and f"{name}: the image cannot be decoded" in printed
    assert {row["image"] for row in table("craters.csv")} == {"b.png"}


def test_stray_bytes_in_a_jpegs_header_change_nothing_and_hide_no_lost_end(by_rows, predict, table, tmp_path):
    (tmp_path / "in").mkdir()
    Image.fromarray(dotted(700, 540)).save(tmp_path / "in/clean.jpg")
    stray = (tmp_path / "in/clean.jpg").read_bytes().replace(b"\xff\xdb", b"\0\0\0\xff\xdb", 1)
    (tmp_path / "in/stray.jpg").write_bytes(stray)
    (tmp_path / "in/cut.jpg").write_bytes(stray[: len(stray) * 2 // 3])
    status, printed = predict("crater", "in")
    assert status == 2 and "1 of 3 images failed" in printed and "cut.jpg: the image cannot be decoded" in printed
    names = [row["image"] for row in table("craters.csv")]
    assert names.count("clean.jpg") == names.count("stray.jpg") == 60 and len(names) == 120


def test_a_second_predict_leaves_a_running_ones_folder_alone(predict, table, tmp_path):
    Image.fromarray(dotted(700, 540)).save(tmp_path / "a.png")
    Image.new("L", (99, 99)).save(tmp_path / "empty.png")
    assert predict("crater", "a.png")[0] == 0
    with occupying(tmp_path / "p"):
        status, printed = predict("crater", "empty.png")
    assert status == 2 and "Another predict is writing to p" in printed and len(table("craters.csv")) == 60
    assert predict("crater", "empty.png")[0] == 0 and not table("craters.csv")


def test_memory_does_not_follow_a_scenes_height(by_rows, predict, geotiff, monkeypatch):
    # pathlib interns every file's name. Now and then that makes Python rebuild its table of them, which takes 8 MB.
    monkeypatch.setattr(sys, "intern", str)

    def peak(height):
        pixels = np.zeros((height, 500), np.uint8)
        pixels[50:70, 50:70] = 255
        path = geotiff("a.tif", pixels, *UTM)
        tracemalloc.start()
        assert predict("crater", path, "--report", "false")[0] == 0
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(200)  # imports
    assert peak(5000) < 1.5 * peak(500)


def test_rows_between_far_ranges_are_not_held(by_rows, geotiff):
    path = geotiff("a.tif", pixels := dotted(500, 5000), *UTM)
    rows = scrolling.scroll(path, "GTiff", PixelRule(1), (500, 5000), [(0, 50), (4900, 4990)])
    next(rows)
    tracemalloc.start()
    last = next(rows)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(last.pixels[..., 0], pixels[4900:4990]) and most < pixels.nbytes / 4


def test_int8_calibrates_on_a_mosaic_that_is_not_read_by_rows(tmp_path):
    Image.fromarray(dotted(1500, 1500)).save(tmp_path / "a.jpg")
    card = Card("crater", ["crater"], PixelRule(1), Framing(128, None, True), 0.5)
    assert [strip.source_size for strip in unlabelled_pictures(tmp_path, card)] == [(1500, 128)] * 8


def test_a_name_that_the_terminal_cannot_show_stops_nothing(predict, table, tmp_path, monkeypatch):
    Image.fromarray(dotted(200, 100)).save(tmp_path / "月.png")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        assert predict("crater", "月.png", "--labels", "yolo", "--labels_dir", "标签")[0] == 0
    assert {row["image"] for row in table("craters.csv")} == {"月.png"}


def written(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize("share", [0.3, 0.9])
def test_an_interrupted_run_goes_on_to_the_same_files(share, by_rows, predict, model, geotiff, table, tmp_path):
    geotiff("in/a.tif", dotted(120, 100), *UTM)
    for name in "bc":
        geotiff(f"in/{name}.tif", dotted(700, 540), *UTM)
    assert predict("crater", "in")[0] == 0
    expected, work = written(tmp_path / "p"), model.shown
    model.shown, model.limit = 0, share * work
    status, printed = predict("crater", "in")
    assert status == 130 and "same command" in printed and table("craters.csv")
    assert json.loads((tmp_path / "p/craters.geojson").read_text())["features"]
    with (tmp_path / "p/.unfinished/journal.jsonl").open("a") as journal:
        journal.write('\n{"name": "c.t')
    model.shown, model.limit = 0, np.inf
    status, printed = predict("crater", "in")
    assert status == 0 and "Continuing" in printed and model.shown < (1 - share) * work + 10
    assert written(tmp_path / "p") == expected


def test_other_options_or_a_changed_file_are_not_continued(predict, model, table, tmp_path):
    def interrupt():
        model.shown, model.limit = 0, 3
        assert predict("crater", "in", "--batch_size", 1)[0] == 130
        model.limit = np.inf

    (tmp_path / "in").mkdir()
    for name in "abcd":
        Image.fromarray(dotted(60, 80)).save(tmp_path / f"in/{name}.png")
    interrupt()
    assert "starting afresh" in predict("crater", "in", "--threshold", 0.95)[1] and not table("craters.csv")
    interrupt()
    Image.new("L", (60, 80)).save(tmp_path / "in/a.png")
    assert "1 of 4 images were done" in predict("crater", "in")[1]
    assert [row["image"] for row in table("craters.csv")] == ["b.png", "c.png", "d.png"]


def test_a_photo_loads_no_heavy_library(tmp_path):
    Image.new("RGB", (900, 600)).save(tmp_path / "a.jpg")
    script = f"""
import sys, numpy as np
from experiments.cli import main
from experiments.inference import predictor
from datamodules.card import *
card = Card("nest", ["nest"], PixelRule(3), Framing(64, 64), 0.5)
outputs = dict(boxes=np.float32([[[1, 1, 9, 9]]]), scores=np.ones((1, 1, 1)))
predictor.open_model = lambda *_, **__: (lambda images: outputs, card)
assert main("nest", ["predict", "--weights", "w", "--source", {str(tmp_path)!r}, "--out", {str(tmp_path / "p")!r}]) == 0
assert not {{"torch", "rasterio", "scipy", "matplotlib", "lxml", "rich", "yaml"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
