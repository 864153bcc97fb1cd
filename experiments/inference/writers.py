"""The files that `predict` writes."""

import csv
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from datamodules.sources.files import fold
from datamodules.sources.record import Record
from datamodules.sources.tables import path_cell, text_cell
from experiments.inference.predictor import Prediction


class ObjectTable:
    """detections.csv or craters.csv, a row an object."""

    def __init__(self, file: IO[str], craters: bool) -> None:
        self.table, self.craters = csv.writer(file), craters
        box_columns = "label", "score", "xmin", "ymin", "xmax", "ymax"
        self.table.writerow(["image", *(("x", "y", "diameter", "score") if craters else box_columns)])

    def add(self, name: str, prediction: Prediction) -> None:
        places = prediction.circles if self.craters else prediction.boxes
        for label, score, place in zip(prediction.labels, prediction.scores.tolist(), places.tolist(), strict=True):
            numbers, confidence = [f"{value:.2f}" for value in place], f"{score:.6f}"
            cells = [*numbers, confidence] if self.craters else [text_cell(label), confidence, *numbers]
            self.table.writerow([path_cell(name), *cells])


def mask_names(names: list[str]) -> dict[str, str]:
    """Each image's mask file. a.jpg and a.png keep their suffixes, so that neither mask replaces the other."""
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in names}
    uses = Counter(map(fold, stems.values()))
    return {name: f"{stem if uses[fold(stem)] == 1 else name}.png" for name, stem in stems.items()}


def write_mask(mask: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask.astype(np.uint8) * 255).save(path, compress_level=1)


def as_record(path: Path, name: str, prediction: Prediction) -> Record:
    """The findings as labels, for a label writer."""
    found = prediction.found
    return Record(
        path, name, *prediction.picture.source_size, found.boxes, found.labels, np.zeros(len(found.boxes), bool)
    )
