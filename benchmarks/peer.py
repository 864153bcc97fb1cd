"""The peers, each run as its users would, with the quickest settings that we found. Nothing is downloaded."""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")
os.environ.setdefault("OMP_NUM_THREADS", str(os.cpu_count()))  # or importing the peer sets it to 1, for us too

import torch
from timing import SIDE
from ultralytics import YOLO


def export(name: str, height: int = SIDE) -> Path:
    """Untrained, for one class as ours is, and with a fixed shape."""
    peer = YOLO(f"{name}.yaml")
    settings = peer.model.args
    peer.model = type(peer.model)(f"{name}.yaml", nc=1, verbose=False)
    # The exporter would merge the equal biases of an untrained network, which no trained one allows.
    for layer in peer.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(layer.bias, std=0.01)
    peer.model.args, peer.model.task, peer.model.yaml_file = settings, "detect", f"{name}.yaml"
    return Path(peer.export(format="onnx", imgsz=(int(height), SIDE))).rename(f"{name}-{height}.onnx")


def photos(model: str, height: str, folder: str) -> None:
    options = {"imgsz": (int(height), SIDE), "save_txt": True, "project": Path("peer").resolve(), "device": "cpu"}
    for _ in YOLO(model, task="detect").predict(folder, stream=True, **options):
        pass


def scene(model: str, path: str) -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    peer = AutoDetectionModel.from_pretrained("ultralytics", model_path=model, image_size=SIDE, device="cpu")
    found = get_sliced_prediction(path, peer, SIDE, SIDE, perform_standard_pred=False, verbose=0)
    Path("peer.json").write_text(json.dumps(found.to_coco_predictions()))


def epoch_seconds(name: str, root: str, epochs: int, device: str, batch: int = 16, val: bool = True) -> list[float]:
    peer, clock = YOLO(f"{name}.yaml"), []
    # Left alone, it keeps one core free.
    peer.add_callback("on_train_start", lambda _: torch.set_num_threads(min(os.cpu_count(), 8)))
    for event in "on_train_start", "on_fit_epoch_end":
        peer.add_callback(event, lambda _: clock.append(time.perf_counter()))
    options = {"imgsz": SIDE, "batch": batch, "nbs": batch, "cache": "ram", "device": device, "val": val}
    options["amp"] = device != "cpu" and "bf16"  # Its check of fp16 would download a model.
    # Its progress bars would break into our tables.
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        peer.train(data=_as_yolo(root, Path(scratch)), epochs=epochs, project=scratch, plots=False, **options)
    return [clock[epoch + 1] - clock[epoch] for epoch in range(epochs)]


def period(root: str, out: str) -> None:
    Path(out).write_text(str(sum(epoch_seconds("yolov5n", root, 12, "cpu"))))


def _as_yolo(root: str, folder: Path) -> Path:
    from datamodules.sources.dataset import read_set
    from datamodules.sources.options import SourceOptions
    from datamodules.sources.writers import write_labels

    labelled = read_set(SourceOptions(root), "boxes")
    for split in "train", "val":
        records = [record for record in labelled.records if record.split == split]
        (folder / "images" / split).mkdir(parents=True)
        for number, record in enumerate(records):
            record.name = f"{number}{record.path.suffix}"
            shutil.copyfile(record.path, folder / "images" / split / record.name)
        write_labels(records, labelled.classes, "yolo", folder / "labels" / split)
    settings = {"path": str(folder), "train": "images/train", "val": "images/val", "names": labelled.classes}
    (folder / "data.yaml").write_text(json.dumps(settings))
    return folder / "data.yaml"


if __name__ == "__main__":
    programs = {program.__name__: program for program in (export, photos, scene, period)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=programs)
    parser.add_argument("arguments", nargs="*")
    given = parser.parse_args()
    programs[given.program](*given.arguments)
