"""The folder that `predict` fills."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from callbacks.wording import counted
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.found import Found
from datamodules.sources.files import list_files
from datamodules.sources.georeference import read_georeference
from datamodules.sources.record import Record
from datamodules.sources.writers import own_stems
from experiments.inference.geojson import FeatureFiles
from experiments.inference.journal import Journal, stamp_of
from experiments.inference.mask_files import write_mask
from experiments.inference.prediction import Prediction
from experiments.inference.writers import ObjectTable
from experiments.locks import take_lock

if TYPE_CHECKING:
    from experiments.inference.counting_area import CountingArea

MARK = "predict.json"
"""Says how the results were made, and that the folder's results are ours to replace."""
_LISTS = ".csv", ".geojson", ".[0-9]*km.geojson"
FILES = *(stem + suffix for stem in ("detections", "craters") for suffix in _LISTS), "report.html"
MASKS, COUNTS = "masks", "craterstats"


def _results_in(folder: Path, patterns: tuple[str, ...]) -> list[str]:
    return [path.name for pattern in patterns for path in sorted(folder.glob(pattern))]


def refuse_foreign_results(folder: Path) -> None:
    """They might be a run's report, or a set's labelled masks."""
    if not (folder / MARK).exists() and (theirs := _results_in(folder, (*FILES, MASKS, COUNTS))):
        raise InputError(f"{folder} holds {', '.join(theirs)}, which predict did not write. Give another --out.")


@contextmanager
def occupying(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps every other `predict` out: each would delete and rewrite the other's files."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / MARK).open("ab") as mark:
        if not take_lock(mark):
            raise InputError(f"Another predict is writing to {folder}. Wait for it, or give another --out.")
        yield


def earlier_masks(source: Path) -> set[Path]:
    """The folders below `source` whose images are results, and no input."""
    return {mark.parent / MASKS for mark in source.rglob(MARK)}


class Results:
    """Writes each image's results as they come. The caller is `occupying` the folder.

    `images` names each file. `settings` is all that the results depend on: with `resume`, what an interrupted run
    finished under the same settings is kept, and `done` holds those files.
    """

    def __init__(
        self,
        folder: Path,
        card: Card,
        images: dict[Path, str],
        settings: dict[str, Any],
        *,
        objects: bool,
        gallery: bool,
        resume: bool,
        area: "CountingArea | None" = None,
    ) -> None:
        self.folder, self.card, self.images, self.settings, self.area = folder, card, images, settings, area
        self.done: dict[Path, Record] = {}
        self.failures: dict[str, str] = {}
        self._own_files: set[str] = set()
        self._stems = dict(zip(images.values(), own_stems(list(images.values())), strict=True))
        self._write_mark(finished=False)
        for pattern in FILES:
            for path in folder.glob(pattern):
                path.unlink()  # an earlier run's, which this one might not replace
        self.journal = Journal(folder, settings, resume)
        stem = folder / ("craters" if card.task == "crater" else "detections")
        self._table = ObjectTable(stem.with_suffix(".csv"), card.task == "crater") if objects else None
        self._features = FeatureFiles(stem.with_suffix(".geojson"))
        self._gallery = None
        if gallery:
            from experiments.inference.gallery import Gallery

            self._gallery = Gallery(card)
        self._restore()

    @property
    def objects(self) -> int:
        return sum(len(record.boxes) for record in self.done.values())

    def written(self) -> list[str]:
        """The files and folders that hold this run's results."""
        return _results_in(self.folder, FILES) + sorted({file.partition("/")[0] for file in self._own_files})

    def left_over(self) -> list[str]:
        """An earlier run's masks and counts, which this one did not replace."""
        folders = (name for name in (MASKS, COUNTS) if (self.folder / name).is_dir())
        files = (f"{name}/{file}" for name in folders for file in list_files(self.folder / name))
        return [file for file in files if file not in self._own_files]

    def add(self, path: Path, prediction: Prediction) -> list[str]:
        """Gives what the user should hear of it."""
        name, notes, sketch, files = self.images[path], [], None, []
        unplaced = 0 if prediction.positions is None else int(np.isnan(prediction.positions[:, 0]).sum())
        if unplaced:
            notes.append(
                f"There is no longitude or latitude for {counted(unplaced, 'finding')}, outside the range of its "
                "coordinate system. Check that system: metres may be tagged as degrees."
            )
        if prediction.place and self._table and self.card.task == "crater":
            from experiments.inference.craterstats import SUFFIXES, write_count

            count = write_count(name, prediction, self.area, self.folder / COUNTS / self._stems[name])
            if len(count.craters):
                files += [f"{COUNTS}/{self._stems[name]}{suffix}" for suffix in SUFFIXES]
            elif self.area and not count.km2:
                notes.append("--area covers none of its ground, so there is no Craterstats file.")
            else:
                where = " within --area" if self.area else " on the map" * bool(unplaced)
                notes.append(f"No crater was found{where}, so there is no Craterstats file.")
        elif self.area:
            notes.append("It is on no map, so --area does not apply and there is no Craterstats file.")
        if prediction.camera and self._table:
            notes.append("A photo's lon,lat are where its camera was, from EXIF, and not where the objects are.")
        if prediction.has_mask:
            files.append(f"{MASKS}/{self._stems[name]}.{'tif' if prediction.place else 'png'}")
            sketch = write_mask(prediction, self.folder / files[-1])
        entry = self._gallery.add(name, prediction, sketch) if self._gallery else None
        self._list(path, prediction, files)
        found = {key: getattr(prediction.found, key).tolist() for key in ("boxes", "scores", "labels")}
        self.journal.add(
            {"name": name, "stamp": stamp_of(path), "stem": self._stems[name], "files": files, **found}
            | {"size": prediction.size, "camera": prediction.camera, "on_map": bool(prediction.place)}
            | {"entry": entry and asdict(entry)}
        )
        return notes

    def fail(self, path: Path, message: str) -> None:
        self.failures[self.images[path]] = message
        if self._gallery:
            self._gallery.fail(self.images[path], message)

    def close(self, finished: bool) -> None:
        if self._table:
            self._table.close()
        if self._gallery:
            self._gallery.write(self.folder / "report.html")
        self._write_mark(finished)

    def _list(self, path: Path, prediction: Prediction, files: list[str]) -> None:
        name, found = self.images[path], prediction.found
        self._own_files.update(files)
        if self._table:
            self._table.add(name, prediction)
            self._features.add(name, prediction)
        self.done[path] = Record(
            path, name, *prediction.size, found.boxes, found.labels, np.zeros(len(found.boxes), bool)
        )

    def _restore(self) -> None:
        """The shared files are written anew from the journal, so that it does not matter where they were cut off."""
        paths = {name: path for path, name in self.images.items()}
        for line in self.journal.lines():
            path = paths.get(name := line["name"])
            if (
                path is None
                or path in self.done
                or (line["stamp"], line["stem"]) != (stamp_of(path), self._stems[name])
            ):
                continue
            if not all((self.folder / file).exists() for file in line["files"]):
                continue
            boxes, scores = (np.array(line[key], np.float32) for key in ("boxes", "scores"))
            found = Found(boxes.reshape(-1, 4), scores, np.array(line["labels"], np.int64))
            place = read_georeference(path) if line["on_map"] else None
            self._list(path, Prediction(self.card, tuple(line["size"]), found, place, line["camera"]), line["files"])
            if self._gallery:
                self._gallery.restore(line["entry"])

    def _write_mark(self, finished: bool) -> None:
        facts = self.settings | {"finished": finished, "images": len(self.done), "failures": self.failures}
        (self.folder / MARK).write_text(json.dumps(facts, indent=1), encoding="utf-8")
