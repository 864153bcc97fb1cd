"""The table that `predict` writes."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from datamodules.sources.tables import open_table, path_cell, text_cell
from experiments.inference.prediction import Prediction

_DECIMALS = {"score": 6, "lon": 7, "lat": 7, "camera_lon": 7, "camera_lat": 7, "diameter_km": 6}
_BOX, _CIRCLE = ("xmin", "ymin", "xmax", "ymax"), ("x", "y", "diameter")
_ON_THE_MAP = "lon", "lat", "diameter_km", "camera_lon", "camera_lat"


def columns_of(prediction: Prediction) -> dict[str, np.ndarray]:
    """Each object's numbers under the table's headings, rounded. NaN where a map has no answer."""
    craters = prediction.card.task == "crater"
    places = zip(_CIRCLE, prediction.circles.T, strict=True) if craters else zip(_BOX, prediction.boxes.T, strict=True)
    columns = {"score": prediction.scores, **dict(places)}
    if prediction.positions is not None:
        columns["lon"], columns["lat"] = prediction.positions.T
    if craters and prediction.diameters_km is not None:
        columns["diameter_km"] = prediction.diameters_km
    if prediction.camera:
        # The only position that is known. The second pair of columns says whose it is.
        for axis, degrees in zip(("lon", "lat"), prediction.camera, strict=True):
            columns[axis] = columns[f"camera_{axis}"] = np.full(len(prediction.scores), degrees)
    return {name: values.astype(float).round(_DECIMALS.get(name, 2)) for name, values in columns.items()}


class ObjectTable:
    """detections.csv or craters.csv, a row an object. It gains columns with the first image that has a position."""

    def __init__(self, path: Path, craters: bool) -> None:
        self.path, self._fixed = path, ["image", *((*_CIRCLE, "score") if craters else ("label", "score", *_BOX))]
        self._header = self._fixed
        self._start([])

    def add(self, name: str, prediction: Prediction) -> None:
        columns = columns_of(prediction)
        if not columns.keys() <= set(self._header):
            self._widen([title for title in _ON_THE_MAP if title in columns or title in self._header])
        count = len(prediction.scores)
        cells: dict[str, Iterable[str]] = {
            title: _cells(values, _DECIMALS.get(title, 2)) for title, values in columns.items()
        }
        cells |= {"image": [path_cell(name)] * count, "label": map(text_cell, prediction.labels)}
        csv.writer(self._file).writerows(zip(*(cells.get(title, [""] * count) for title in self._header), strict=True))
        self._file.flush()

    def close(self) -> None:
        self._file.close()

    def _widen(self, further: list[str]) -> None:
        self.close()
        self._header = self._fixed + further
        self._start(csv.DictReader(io.StringIO(self.path.read_bytes().decode("utf-8-sig"), newline="")))

    def _start(self, rows: Iterable[dict[str, str]]) -> None:
        self._file = open_table(self.path)
        table = csv.DictWriter(self._file, self._header)
        table.writeheader()
        table.writerows(rows)
        self._file.flush()


def _cells(values: np.ndarray, decimals: int) -> Iterable[str]:
    return (f"{value:.{decimals}f}".replace("nan", "") for value in values.tolist())
