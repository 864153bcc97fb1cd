"""The real commands, one after another, on a model that has really learnt."""

import csv
import json
import shutil
import socket

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from datamodules import CraterDataModule, NestDataModule
from datamodules.sources.masks import read_mask
from datamodules.sources.scenes import write_demo
from experiments import Predictor
from experiments.cli import main

RUN_FILES = {"config.yaml", "best.ckpt", "last.ckpt", "split.csv", "metrics.csv", "report.html", "summary.json"}


def trained(factory, task, steps):
    root, run = factory.mktemp("set"), factory.mktemp("run")
    write_demo(task, root, 150, size=128)
    options = f"--data.image_size 128 --model.pretrained false --trainer.max_steps {steps} --trainer.accelerator cpu"
    assert (
        main(task, ["fit", "--data.root", str(root), "--run_dir", str(run), "--preset", "demo", *options.split()]) == 0
    )
    return root, run, json.loads((run / "summary.json").read_text())


@pytest.fixture(scope="module")
def nests(tmp_path_factory):
    return trained(tmp_path_factory, "nest", 200)


@pytest.fixture(scope="module")
def craters(tmp_path_factory):
    return trained(tmp_path_factory, "crater", 160)


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_fit_learns_and_leaves_the_whole_folder(nests):
    _, run, summary = nests
    assert {path.name for path in run.iterdir()} == RUN_FILES
    assert summary["val"]["ap50"] > 0.5 and 4e5 < summary["parameters"] < 6e5
    history = rows_of(run / "metrics.csv")
    assert summary["score"] == pytest.approx(max(float(row["val_ap"] or 0) for row in history), abs=1e-4)
    assert torch.load(run / "last.ckpt", weights_only=True)["global_step"] == int(history[-1]["step"]) == 200


def test_validate_needs_only_the_checkpoint(cli, nests, tmp_path):
    _, run, summary = nests
    assert cli("nest", "validate", "--ckpt_path", shutil.copy(run / "best.ckpt", tmp_path), "--run_dir", "v")[0] == 0
    again = json.loads((tmp_path / "v/summary.json").read_text())
    assert again["val"] == pytest.approx(summary["val"], abs=1e-4) and again["threshold"] == summary["threshold"]


def test_predict_scores_in_pycocotools_what_validation_reported(cli, nests):
    root, run, summary = nests
    assert (
        cli("nest", "predict", "--weights", run / "best.ckpt", "--source", root, "--out", "p", "--threshold", 0.001)[0]
        == 0
    )
    records = NestDataModule(root).records("val")
    numbers = {record.name: number for number, record in enumerate(records)}

    def entry(name, box):
        return {"image_id": numbers[name], "category_id": 1, "bbox": [*box[:2], *np.subtract(box[2:], box[:2])]}

    labels = [
        entry(record.name, box.tolist()) | {"iscrowd": 0, "area": 1} for record in records for box in record.boxes
    ]
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": n} for n in numbers.values()], "categories": [{"id": 1}]}
    truth.dataset["annotations"] = [label | {"id": n} for n, label in enumerate(labels, 1)]
    truth.createIndex()
    found = [
        entry(row["image"], [float(row[side]) for side in ("xmin", "ymin", "xmax", "ymax")])
        | {"score": float(row["score"])}
        for row in rows_of("p/detections.csv")
        if row["image"] in numbers
    ]
    scores = COCOeval(truth, truth.loadRes(found), "bbox")
    scores.evaluate(), scores.accumulate(), scores.summarize()
    assert [summary["val"]["ap"], summary["val"]["ap50"]] == pytest.approx(scores.stats[:2], abs=0.005)


def test_predict_on_a_flight_as_it_comes(cli, nests, tmp_path):
    root, run, summary = nests
    predictor = Predictor(run / "best.ckpt")
    photo = max((r.path for r in NestDataModule(root).records("train")), key=lambda path: predictor(path).scores.sum())
    flight = tmp_path / "flight [2]"
    (flight / "鸟巢").mkdir(parents=True)
    large, turned = Image.open(photo).resize((512, 512), Image.Resampling.BICUBIC), Image.Exif()
    turned[0x0112] = 6
    large.save(flight / "=1+1.jpg", quality=98)
    large.rotate(90).save(flight / "鸟巢/塔 01.JPG", exif=turned, quality=98)
    (flight / "broken.jpg").write_bytes(b"")

    status, printed = cli("nest", "predict", "--weights", run / "best.ckpt", "--source", flight, "--out", "p")
    assert status == 2 and "broken.jpg" in printed
    rows = rows_of("p/detections.csv")
    assert min(float(row["score"]) for row in rows) >= summary["threshold"] - 1e-6
    for name in "./=1+1.jpg", "鸟巢/塔 01.JPG":
        best = next(row for row in rows if row["image"] == name)
        np.testing.assert_allclose(
            [float(value) for value in list(best.values())[3:]], 4 * predictor(photo).boxes[0], atol=10
        )
    assert "塔 01" in (tmp_path / "p/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("form", ["voc", "yolo", "coco", "labelme"])
def test_findings_become_labels_that_read_back_and_are_never_overwritten(cli, nests, tmp_path, form):
    root, run, _ = nests
    (tmp_path / "new").mkdir()
    for record in NestDataModule(root).records("train")[:12]:
        shutil.copy(record.path, tmp_path / "new")
    command = (
        "predict",
        "--weights",
        run / "best.ckpt",
        "--source",
        "new",
        "--out",
        "p",
        "--labels",
        form,
        "--labels_dir",
        "new",
    )
    assert cli("nest", *command)[0] == 0
    read = [box for record in NestDataModule(tmp_path / "new").labelled.records for box in record.boxes.tolist()]
    np.testing.assert_allclose(
        read, [[float(v) for v in list(row.values())[3:]] for row in rows_of("p/detections.csv")], atol=0.02
    )
    status, printed = cli("nest", *command)
    assert status == 2 and "never overwritten" in printed


def test_a_named_recall_moves_the_threshold(cli, nests, tmp_path):
    _, run, summary = nests
    assert (
        cli("nest", "validate", "--ckpt_path", run / "best.ckpt", "--model.min_recall", 0.97, "--run_dir", "v")[0] == 0
    )
    careful = json.loads((tmp_path / "v/summary.json").read_text())
    assert careful["threshold"] < summary["threshold"] and careful["val"]["recall"] > summary["val"]["recall"]


def test_test_says_when_there_is_no_split_and_scores_another_root_whole(cli, nests, scenes, tmp_path):
    checkpoint = nests[1] / "best.ckpt"
    status, printed = cli("nest", "test", "--ckpt_path", checkpoint)
    assert status == 2 and "no test split" in printed
    assert cli("nest", "test", "--ckpt_path", checkpoint, "--data.root", scenes["nest"], "--run_dir", "t")[0] == 0
    summary = json.loads((tmp_path / "t/summary.json").read_text())
    assert summary["images"] == 30 and summary["test"]["ap50"] > 0.4


def test_init_from_starts_from_the_weights_also_for_other_classes(cli, nests, scenes, tmp_path):
    _, run, summary = nests
    start = "--init_from", run / "best.ckpt", "--trainer.max_steps", 1, "--model.lr", 1e-9
    assert cli("nest", "fit", *start, "--run_dir", "same")[0] == 0
    assert json.loads((tmp_path / "same/summary.json").read_text())["score"] == pytest.approx(
        summary["score"], abs=0.05
    )
    assert (tmp_path / "same/split.csv").read_bytes() == (run / "split.csv").read_bytes()
    status, printed = cli("bridge", "fit", *start, "--data.root", scenes["bridge"], "--run_dir", "other")
    assert status == 0 and "start afresh" in printed and "bridge" in Predictor("other/best.ckpt").card.classes


def test_a_fine_tune_that_does_harm_hands_back_its_start(cli, craters, tmp_path):
    _, run, summary = craters
    start = "--init_from", run / "best.ckpt", "--trainer.max_steps", 2, "--model.lr", 0.1
    status, printed = cli("crater", "fit", *start, "--run_dir", "a")
    first, *_, last = rows_of("a/metrics.csv")
    assert status == 0 and "No validation beat the starting weights" in printed
    assert first["step"] == "0" and float(last["val_pixel_f1"]) < float(first["val_pixel_f1"])
    assert json.loads((tmp_path / "a/summary.json").read_text())["val"] == pytest.approx(summary["val"], abs=1e-4)


def test_craters_are_learnt_and_the_files_give_the_reported_scores(cli, craters, tmp_path):
    root, run, summary = craters
    # Untrained, they are about 0.08 and 0.01.
    assert summary["val"]["pixel_f1"] > 0.35 and summary["val"]["crater_f1"] > 0.12
    assert cli("crater", "predict", "--weights", run / "best.ckpt", "--source", root, "--out", "p")[0] == 0
    records = CraterDataModule(root).records("val")
    truth = np.array([read_mask(record) == 1 for record in records])
    drawn = np.array([Image.open((tmp_path / "p/masks" / record.name).with_suffix(".png")) for record in records])
    assert set(np.unique(drawn)) == {0, 255}
    assert 2 * (truth & (drawn > 0)).sum() / (truth.sum() + (drawn > 0).sum()) == pytest.approx(
        summary["val"]["pixel_f1"], abs=1e-3
    )
    rows = rows_of("p/craters.csv")
    by_name = {record.name: record for record in records}
    first = max((row for row in rows if row["image"] in by_name), key=lambda row: float(row["score"]))
    boxes = by_name[first["image"]].boxes
    centres, sides = (boxes[:, 2:] + sign * boxes[:, :2] for sign in (1, -1))
    nearest = np.linalg.norm(centres / 2 - [float(first["x"]), float(first["y"])], axis=1).argmin()
    assert float(first["diameter"]) == pytest.approx(sides[nearest].mean(), rel=0.5)


def test_a_mask_network_has_no_crater_scores_and_writes_no_list(cli, scenes, tmp_path):
    options = "--preset", "paper", "--data.image_size", 64, "--trainer.max_steps", 2, "--run_dir", "run"
    assert cli("crater", "fit", "--data.root", scenes["crater"], *options)[0] == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert summary["parameters"] == 266_209 and all(name.startswith("pixel_") for name in summary["val"])
    (tmp_path / "odd").mkdir()
    Image.new("L", (150, 71), 90).save(tmp_path / "odd/a.png")
    assert (
        cli("crater", "predict", "--weights", "run/best.ckpt", "--source", "odd", "--out", "odd", "--report", "false")[
            0
        ]
        == 0
    )
    assert {path.name for path in (tmp_path / "odd").iterdir()} == {"a.png", "masks", "predict.json"}
    assert Image.open(tmp_path / "odd/masks/a.png").size == (150, 71)


@pytest.mark.parametrize("preset", [(), ("--preset", "paper", "--data.image_size", 64)])
def test_the_demo_says_so_and_opens_no_connection(cli, monkeypatch, preset):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("the demo went online"))
    status, printed = cli("nest", "fit", "--data.demo_images", 10, "--trainer.max_steps", 1, *preset)
    assert status == 0 and "generated scenes" in printed
    assert cli(*printed.partition("Next: overflight ")[2].split())[0] == 0
