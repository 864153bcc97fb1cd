"""From objects on the ground to shapes in one raster's pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from datamodules.sources.formats.map_labels import Feature, MapLabels
from datamodules.sources.georeference import Georeference
from datamodules.sources.shapes import Shape

_AT_ONCE = 50_000
_TURNS = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_RIM = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])


class Projected(NamedTuple):
    kept: list[Shape]
    """An object with no class has the label ""."""
    left_out: int
    """Circles on the raster that are not of a wanted size."""


def project(
    labels: MapLabels,
    rows: np.ndarray,
    place: Georeference,
    first_identity: int,
    wanted: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> Projected:
    """The rows that show on the raster. `wanted` picks circles by their diameters in km and in pixels."""

    def to_pixels(points: np.ndarray) -> np.ndarray:
        return place.from_crs(points, labels.crs) if labels.crs else place.from_lonlat(points)

    def shape(row: int, box: list[float], polygons: tuple[np.ndarray, ...]) -> Shape:
        feature, (x0, y0, x1, y1) = labels.features.get(row) or Feature(), box
        identity = int(first_identity + row)
        return Shape(feature.label or "", (x0, y0, x1, y1), feature.ignored, polygons, identity=identity)

    is_outline = np.isnan(labels.diameters[rows])
    circles, outlines, kept, left_out = rows[~is_outline], rows[is_outline].tolist(), [], 0
    for start in range(0, len(circles), _AT_ONCE):
        part = circles[start : start + _AT_ONCE]
        centres, km = to_pixels(labels.points[part]), labels.diameters[part]
        axes = _ellipses(place, centres, km)
        reach = np.linalg.norm(axes, axis=2)
        boxes = np.hstack([centres - reach, centres + reach]).round(3)
        shown, of_size = _shown(boxes, place), wanted(km, 2 * np.sqrt(reach.prod(1)))
        left_out += int((shown & ~of_size).sum())
        # An upright ellipse is the one inscribed in its box. Only a slanted one needs its rim.
        slanted = np.abs((axes[:, 0] * axes[:, 1]).sum(1)) > 0.5 * reach.min(1)
        for at in np.flatnonzero(shown & of_size).tolist():
            rim = (centres[at] + _RIM @ axes[at].T,) if slanted[at] else ()
            kept.append(shape(int(part[at]), boxes[at].tolist(), rim))
    if rings := [ring for row in outlines for ring in labels.features[row].rings]:
        drawn = iter(np.split(to_pixels(np.concatenate(rings)), np.cumsum([len(ring) for ring in rings])))
        for row in outlines:
            polygons = _on_one_side([next(drawn) for _ in labels.features[row].rings], place)
            points = np.concatenate(polygons)
            box = np.concatenate([points.min(0), points.max(0)])
            if _shown(box, place):  # As in other formats, four corners are a box.
                kept.append(shape(row, box.tolist(), polygons if len(points) > 5 else ()))
    return Projected(kept, left_out)


def _ellipses(place: Georeference, centres: np.ndarray, km: np.ndarray) -> np.ndarray:
    """(N, 2, 2): what takes the unit circle to each crater's rim in pixels; NaN off the map."""
    (a, b), (c, d) = place.jacobian(centres).transpose(1, 2, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        axes = (np.array([[d, -b], [-c, a]]) * (500 * km / (a * d - b * c))).transpose(2, 0, 1)
    return np.where(np.isfinite(axes), axes, np.nan)


def _shown(boxes: np.ndarray, place: Georeference) -> np.ndarray:
    return np.asarray(((boxes[..., 2:] > 0) & (boxes[..., :2] < place.size)).all(-1))


def _on_one_side(polygons: list[np.ndarray], place: Georeference) -> tuple[np.ndarray, ...]:
    """An object across the edge of a world map would span all of it. The side with most of its corners is kept."""
    xs = np.concatenate(polygons)[:, 0]
    if not np.ptp(xs) * place.metres_per_pixel > place.radii[0]:
        return tuple(polygons)
    middle = np.sort(xs)[len(xs) // 2]
    pieces = (polygon[np.abs(polygon[:, 0] - middle) < np.ptp(xs) / 2] for polygon in polygons)
    return tuple(piece for piece in pieces if len(piece))
