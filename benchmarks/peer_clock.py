"""How long this machine takes for 12 epochs of Ultralytics' YOLOv5n: the time that accuracy runs are given.

pip install ".[peers]" && python benchmarks/peer_clock.py ROOT
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")

import torch
from ultralytics import YOLO

from datamodules.sources.dataset import read_set
from datamodules.sources.options import SourceOptions
from datamodules.sources.writers import write_labels


def write_yolo_copy(root: str, folder: Path) -> Path:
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
    peer, clock = YOLO("yolov5n.yaml"), []
    peer.add_callback("on_train_start", lambda _: torch.set_num_threads(2))
    for event in "on_train_start", "on_fit_epoch_end":
        peer.add_callback(event, lambda _: clock.append(time.perf_counter()))
    with tempfile.TemporaryDirectory() as scratch:
        options = {"imgsz": 416, "batch": 16, "nbs": 16, "cache": "ram", "device": "cpu", "amp": False, "plots": False}
        peer.train(data=write_yolo_copy(sys.argv[1], Path(scratch)), epochs=12, project=scratch, **options)
    print(f"12 epochs took {clock[12] - clock[0]:.0f} s.")
