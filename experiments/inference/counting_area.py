"""The polygons within which craters are counted."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from datamodules.errors import InputError
from datamodules.sources.formats.annotation import LabelError
from datamodules.sources.formats.content import read_content
from datamodules.sources.formats.geojson import is_geojson, parse_geojson
from datamodules.sources.georeference import Georeference, wrapped

Polygon = list[np.ndarray]
"""Its outline, then its holes, each (N, 2) and closed."""
_RING_POINTS = 400


@dataclass(frozen=True)
class CountingArea:
    polygons: list[Polygon]
    crs: str | None
    """None for longitude and latitude on the raster's body."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(read_content(path))
            crs = parse_geojson(document, None).crs if is_geojson(document) else None
            polygons = _polygons(document)
        except LabelError as error:
            raise InputError(f"--area {path}: {error}.") from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"--area {path} is not valid GeoJSON: {error}.") from error
        if not polygons:
            raise InputError(f"--area {path} holds no polygon.")
        if crs is None and any((np.abs(ring) > (720, 90)).any() for polygon in polygons for ring in polygon):
            raise InputError(f'--area {path} is not in degrees, and has no "crs". Save it in longitude and latitude.')
        return cls(polygons, crs)

    def in_pixels(self, place: Georeference) -> list[Polygon]:
        polygons = [[self._ring(ring, place) for ring in polygon] for polygon in self.polygons]
        if (turn := place.pixels_in_a_turn) is None:
            return polygons

        def turns(steps: np.ndarray) -> np.ndarray:
            return np.outer(np.round(steps @ turn / (turn @ turn)), turn)

        # A polygon may cross the meridian where the map ends, and so show at both of its sides.
        for polygon in polygons:
            for ring in polygon:
                ring[1:] -= turns(np.diff(ring, axis=0)).cumsum(axis=0)
                ring -= turns(ring.mean(axis=0) - polygon[0].mean(axis=0))
        return [[ring + shift * turn for ring in polygon] for polygon in polygons for shift in (-1, 0, 1)]

    def _ring(self, ring: np.ndarray, place: Georeference) -> np.ndarray:
        steps = np.diff(ring, axis=0)
        if self.crs is None:  # From 179 to −179 is the short way, but from −180 to 180 is all round.
            steps[:, 0] = np.where(np.abs(steps[:, 0]) < 360, wrapped(steps[:, 0]), steps[:, 0])
        points = densified(np.vstack([ring[0], ring[0] + steps.cumsum(axis=0)]))
        pixels = place.from_crs(points, self.crs) if self.crs else place.from_lonlat(points)
        if not np.isfinite(pixels).all():
            raise InputError("The polygon of --area reaches beyond what this image's projection can show. Cut it.")
        return pixels


def densified(ring: np.ndarray) -> np.ndarray:
    """More points along the long edges, which another projection will bend."""
    spacing = np.linalg.norm(np.diff(ring, axis=0), axis=1).sum() / _RING_POINTS or 1.0
    edges = [
        np.linspace(start, end, int(np.linalg.norm(end - start) / spacing) + 1, endpoint=False)
        for start, end in pairwise(ring)
    ]
    return np.vstack([*edges, ring[-1]])


def _polygons(item: Any) -> list[Polygon]:
    if not item:
        return []
    if item["type"] in ("Polygon", "MultiPolygon"):
        parts = [item["coordinates"]] if item["type"] == "Polygon" else item["coordinates"]
        polygons = [[np.array([(x, y) for x, y, *_ in [*ring, ring[0]]], float) for ring in part] for part in parts]
        if not all(len(ring) > 3 and np.isfinite(ring).all() for polygon in polygons for ring in polygon):
            raise ValueError("a ring needs three corners or more, all of them numbers")
        return list(filter(None, polygons))
    members = item.get("features") or item.get("geometries") or [item.get("geometry")]
    return [polygon for member in members for polygon in _polygons(member)]
