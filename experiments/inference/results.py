"""The folder that `predict` fills."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.sources.tables import open_table
from experiments.inference.gallery import Gallery
from experiments.inference.predictor import Prediction
from experiments.inference.writers import ObjectTable, mask_names, write_mask

MARK = "predict.json"
"""Says how the results were made, and that the folder's results are ours to replace."""
FILES = "detections.csv", "craters.csv", "report.html"
MASKS = "masks"


def results_in(folder: Path) -> list[str]:
    return [name for name in (*FILES, MASKS) if (folder / name).exists()]


def refuse_foreign_results(folder: Path) -> None:
    """They might be a run's report, or a set's labelled masks."""
    if not (folder / MARK).exists() and (theirs := results_in(folder)):
        raise InputError(f"{folder} holds {', '.join(theirs)}, which predict did not write. Give another --out.")


def earlier_masks(source: Path) -> set[Path]:
    """The folders below `source` whose images are results, and no input."""
    return {mark.parent / MASKS for mark in source.rglob(MARK)}


class Results:
    """Writes each image's results as they come. Making one proves that the folder can be written."""

    def __init__(
        self, folder: Path, card: Card, names: Iterable[str], origin: dict[str, Any], *, table: bool, gallery: bool
    ) -> None:
        self.folder, self.origin, self.masks = folder, origin, mask_names(list(names))
        self.images = self.objects = 0
        self.failures: dict[str, str] = {}
        folder.mkdir(parents=True, exist_ok=True)
        self._write_mark(finished=False)
        for name in FILES:
            (folder / name).unlink(missing_ok=True)  # an earlier run's, which this one might not replace
        craters = card.task == "crater"
        self._file = open_table(folder / ("craters.csv" if craters else "detections.csv")) if table else None
        self._table = ObjectTable(self._file, craters) if self._file else None
        self._gallery = Gallery(card) if gallery else None

    def add(self, name: str, prediction: Prediction) -> None:
        self.images, self.objects = self.images + 1, self.objects + len(prediction.scores)
        if self._table is not None:
            self._table.add(name, prediction)
        if (mask := prediction.mask) is not None:
            write_mask(mask, self.folder / MASKS / self.masks[name])
        if self._gallery is not None:
            self._gallery.add(name, prediction.picture, prediction.found)

    def fail(self, name: str, message: str) -> None:
        self.failures[name] = message
        if self._gallery is not None:
            self._gallery.fail(name, message)

    def finish(self) -> None:
        if self._file is not None:
            self._file.close()
        if self._gallery is not None:
            self._gallery.write(self.folder / "report.html")
        self._write_mark(finished=True)

    def _write_mark(self, finished: bool) -> None:
        facts = self.origin | {"finished": finished, "images": self.images, "failures": self.failures}
        (self.folder / MARK).write_text(json.dumps(facts, indent=1), encoding="utf-8")
