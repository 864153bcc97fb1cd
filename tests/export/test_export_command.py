"""`export` as a user runs it."""

import csv
import json
import re

import numpy as np
import onnx
import pytest
import rasterio
import torch
from PIL import Image

from blocks.runner import run_network
from datamodules import CraterDataModule
from datamodules.sources.scenes import write_demo
from experiments.cli import main
from experiments.commands import export_int8, export_versions
from experiments.inference.runtimes import open_model


@pytest.fixture(scope="module")
def checkpoint(scenes, tmp_path_factory):
    """Pruned, with separable convolutions."""
    run = tmp_path_factory.mktemp("run")
    options = "--preset demo --data.image_size 128 --data.batch_size 8 --model.pretrained false --trainer.max_steps 30"
    options += " --trainer.accelerator cpu --pruning.p 2 --pruning.depthwise true"
    assert main("crater", ["fit", "--data.root", str(scenes["crater"]), "--run_dir", str(run), *options.split()]) == 0
    return run / "best.ckpt"


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(export_int8, "ROUNDS", 1)


def craters_in(path):
    with path.open(encoding="utf-8-sig") as file:
        return np.array(
            [[float(row[name]) for name in ("x", "y", "diameter", "score")] for row in csv.DictReader(file)]
        )


def test_the_file_is_enough_alone_and_predicts_as_its_checkpoint(cli, checkpoint, scenes, tmp_path):
    assert cli("crater", "export", "--weights", checkpoint, "--out", "new/model.onnx")[0] == 0
    (file,) = (tmp_path / "new").iterdir()
    assert open_model(file)[1] == open_model(checkpoint)[1]
    assert not re.search(rb"pytest|site-packages|\.py\b|\.ckpt", file.read_bytes())
    (slot,) = onnx.load(file).graph.input
    assert [dim.dim_param or dim.dim_value for dim in slot.type.tensor_type.shape.dim] == [
        "batch",
        1,
        "height",
        "width",
    ]

    image = CraterDataModule(scenes["crater"]).records("val")[0].path
    for out, weights in ("a", checkpoint), ("b", file):
        options = "--source", image, "--out", out, "--threshold", 0.001, "--report", "false"
        assert cli("crater", "predict", "--weights", weights, *options)[0] == 0
    wanted, given = (craters_in(tmp_path / out / "craters.csv") for out in "ab")
    np.testing.assert_allclose(given[0], wanted[0], atol=0.02)


def test_int8_reports_what_validate_does(cli, checkpoint, tmp_path):
    status, printed = cli(
        "crater", "export", "--weights", checkpoint, "--out", "m.onnx", "--int8", "true", "--max_drift", 1
    )
    assert status == 0
    original, float32, int8 = np.array(
        [line.split()[-4:] for line in re.findall("(?m)^(?:checkpoint|ONNX) .*", printed)], float
    )
    summary = json.loads(checkpoint.with_name("summary.json").read_text())
    assert original[0] == pytest.approx(summary["val"]["pixel_f1"], abs=1e-3) == float32[0]
    assert int8[2] == pytest.approx((tmp_path / "m.onnx").stat().st_size / 1e6, abs=0.006)
    assert int8[2] < float32[2]


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_int8_calibrates_on_a_scene_with_no_labels(cli, checkpoint, tmp_path):
    with rasterio.open(tmp_path / "scene.tif", "w", "GTiff", 300, 300, 1, dtype="uint8") as scene:
        scene.write(np.random.default_rng(0).integers(0, 256, (1, 300, 300), np.uint8))
    command = "crater", "export", "--weights", checkpoint, "--out", "m.onnx", "--int8", "true", "--max_drift", 1
    status, printed = cli(*command, "--source", "scene.tif", "--runtime", "openvino")
    assert status == 0 and "For scores, give --data.root" in printed and "OpenVINO int8" in printed

    Image.new("L", (128, 128)).save(tmp_path / "blank.png")
    status, printed = cli(*command, "--source", "blank.png")
    assert status == 2 and "blank" in printed


def test_another_set_is_not_read_by_the_options_of_the_checkpoints_own(cli, checkpoint, tmp_path):
    content = torch.load(checkpoint)
    content["overflight"]["data"] |= {"label_format": "coco", "group_by": r"orbit(\d+)"}
    content["overflight"]["fingerprints"] = {}
    torch.save(content, tmp_path / "own.ckpt")
    write_demo("crater", tmp_path / "other", 4, size=128)
    status, printed = cli("crater", "export", "--weights", "own.ckpt", "--out", "m.onnx", "--data.root", "other")
    assert status == 0 and "Scored on" in printed, printed


def test_a_failed_check_leaves_the_earlier_file(cli, checkpoint, tmp_path, monkeypatch):
    def shifted(network, images):
        return {name: output + 0.01 for name, output in run_network(network, images).items()}

    monkeypatch.setattr(export_versions, "run_network", shifted)
    (tmp_path / "m.onnx").write_text("earlier")
    status, printed = cli("crater", "export", "--weights", checkpoint, "--out", "m.onnx")
    assert status == 2 and "Nothing was written" in printed
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("nest", "", "is a crater model"),
        ("crater", "--out m.ckpt", "ends in .onnx"),
        ("crater", "--out notes/m.onnx", "cannot be written"),
        ("crater", "--weights notes", "not a checkpoint"),
        ("crater", "--weights absent.ckpt", "does not exist"),
        ("crater", "--source notes", "only with --int8"),
        ("crater", "--int8 true --max_drift 0", "--max_drift"),
        ("crater", "--int8 true --data.root absent", "give --source"),
    ],
)
def test_a_mistake_is_named(task, options, message, cli, checkpoint, tmp_path):
    (tmp_path / "notes").write_text("text")
    status, printed = cli(task, "export", "--weights", checkpoint, "--out", "m.onnx", *options.split())
    assert status == 2 and message in printed
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]
