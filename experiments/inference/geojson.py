"""The findings as GeoJSON, which is a whole file after every image."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.sources.georeference import wrapped
from experiments.inference.prediction import Prediction
from experiments.inference.writers import columns_of

_END = b"\n]}\n"
_CORNERS = [0, 1, 2, 1, 2, 3, 0, 3]


class FeatureFiles:
    """One file, unless the images are of several bodies: a file has one coordinate system."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.paths: dict[int | None, Path] = {}
        """By the body's radius in km. None is Earth."""
        self._filled: set[Path] = set()

    def add(self, name: str, prediction: Prediction) -> None:
        place = prediction.place
        if not place and not prediction.camera:
            return
        body = round(place.radii[0] / 1000) if place and not place.on_earth else None
        if body not in self.paths:
            self.paths[body] = self.path.with_suffix(f".{body or 6378}km.geojson") if self.paths else self.path
            # The standard knows only WGS 84. GDAL reads any other system from the member that it dropped.
            crs = {"crs": {"type": "name", "properties": {"name": place.geographic.to_wkt()}}} if place and body else {}
            start = json.dumps({"type": "FeatureCollection", **crs, "features": []}).removesuffix("]}")
            self.paths[body].write_bytes(start.encode() + _END)
        with (path := self.paths[body]).open("rb+") as file:
            file.seek(-len(_END), 2)
            try:
                for feature in _features(name, prediction):
                    text = json.dumps(feature, ensure_ascii=False).encode(errors="replace")
                    file.write(b"," * (path in self._filled) + b"\n" + text)
                    self._filled.add(path)
            finally:
                file.write(_END)


def _features(name: str, prediction: Prediction) -> Iterator[dict[str, Any]]:
    """A crater is a point at its centre, and a box a polygon. A photo's objects are points where its camera was."""
    columns, place = columns_of(prediction), prediction.place
    corners = None
    if place and prediction.card.task != "crater":
        corners = place.to_lonlat(prediction.boxes[:, _CORNERS]).reshape(-1, 4, 2)
    for index, (label, row) in enumerate(zip(prediction.labels, np.column_stack([*columns.values()]), strict=True)):
        if not np.isfinite(row).all():
            continue
        numbers = dict(zip(columns, row.tolist(), strict=True))
        point = [numbers["lon"], numbers["lat"]]
        geometry = (corners is not None and _polygon(corners[index])) or {"type": "Point", "coordinates": point}
        properties = {"image": name, "label": label, **numbers, "position_of": "object" if place else "camera"}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}


def _polygon(corners: np.ndarray) -> dict[str, Any] | None:
    """Anticlockwise, and cut at longitude 180, as the standard asks. None around a pole, or over the map's edge."""
    steps = wrapped(np.roll(corners[:, 0], -1) - corners[:, 0])
    if not abs(steps.sum()) < 1:
        return None
    ring = np.column_stack([corners[0, 0] + steps.cumsum() - steps, corners[:, 1]])
    (ax, ay), (bx, by) = ring[2] - ring[0], ring[3] - ring[1]
    ring = ring if ax * by > ay * bx else ring[::-1]
    if np.abs(ring[:, 0]).max() <= 180:
        return {"type": "Polygon", "coordinates": _closed(ring)}
    ring[:, 0] += 360 * (ring[:, 0].min() < -180)
    parts = [_closed(_beside_180(ring, -1)), _closed(_beside_180(ring, 1) - [360, 0])]
    return {"type": "MultiPolygon", "coordinates": [part for part in parts if len(part[0]) > 3]}


def _beside_180(ring: np.ndarray, side: int) -> np.ndarray:
    points = []
    for start, end in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        if (start[0] - 180) * side >= 0:
            points.append(start)
        if (start[0] - 180) * (end[0] - 180) < 0:
            points.append(start + (end - start) * (180 - start[0]) / (end[0] - start[0]))
    return np.reshape(points, (-1, 2))


def _closed(ring: np.ndarray) -> list[list[list[float]]]:
    return [np.concatenate([ring, ring[:1]]).round(8).tolist()]
