"""A crater count with its area, as the two kinds of file that Craterstats reads."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from affine import Affine
from rasterio import features

from datamodules.geometry.boxes import centres
from experiments.inference.counting_area import CountingArea, densified
from experiments.inference.prediction import Prediction

SUFFIXES = ".diam", ".scc"
_AREA_CELLS, _SMALLEST_CELL = 128, 32
_OUTLINE_CELLS, _SMALLEST_PATCH = 1024, 16
_ROWS_AT_ONCE = 256


@dataclass(eq=False)
class Count:
    km2: float
    """The ground that has data, and lies within the counting area if there is one."""
    craters: np.ndarray
    """(N, 3): the diameter in km, longitude and latitude of those centred on it."""
    boundary: list[tuple[bool, np.ndarray]]
    """Its rings in longitude and latitude, and whether each is a hole."""


def count_craters(prediction: Prediction, area: CountingArea | None) -> Count:
    place, seen = prediction.place, prediction.seen
    assert place and seen is not None and prediction.positions is not None and prediction.diameters_km is not None
    (width, height), to_source = seen.size, np.divide(prediction.size, seen.size)
    polygons = [[(ring / to_source).tolist() for ring in polygon] for polygon in area.in_pixels(place)] if area else []
    shapes = [{"type": "Polygon", "coordinates": rings} for rings in polygons]
    cell, step = max(max(seen.size) // _AREA_CELLS, _SMALLEST_CELL), max(seen.size) // _OUTLINE_CELLS + 1
    lefts, band_height = np.arange(0, width, cell), min(cell, _ROWS_AT_ONCE)
    middles = (lefts + np.minimum(lefts + cell, width)) / 2
    columns, rows = (centres(prediction.boxes) / to_source).astype(int).clip(0, [width - 1, height - 1]).T
    km2, counted, sketch = 0.0, np.zeros(len(rows), bool), []
    for top in range(0, height, band_height):
        bottom = min(top + band_height, height)
        valid = seen.valid_rows(top, bottom)
        inside = np.ones((bottom - top, width), bool) if valid is None else valid
        if shapes:
            inside = inside & features.geometry_mask(shapes, inside.shape, Affine.translation(0, top), invert=True)
        pixels = np.add.reduceat(inside.sum(axis=0, dtype=np.uint16), lefts, dtype=np.int64)
        points = np.column_stack([middles, np.full(len(lefts), (top + bottom) / 2)]) * to_source
        km2 += float(np.nansum(pixels * place.pixel_areas(points)) * to_source.prod()) / 1e6
        here = (top <= rows) & (rows < bottom)
        counted[here] = inside[rows[here] - top, columns[here]]
        sketch.append(inside[-top % step :: step, ::step].astype(np.uint8))

    outline = np.concatenate(sketch)
    outline = features.sieve(outline, _SMALLEST_PATCH) if outline.size > _SMALLEST_PATCH else outline
    boundary = [
        (index > 0, place.to_lonlat(densified(np.minimum(np.multiply(ring, step), seen.size)) * to_source))
        for shape, _ in features.shapes(outline, outline > 0)
        for index, ring in enumerate(shape["coordinates"])
    ]
    craters = np.column_stack([prediction.diameters_km, prediction.positions])[counted]
    return Count(km2, craters[np.isfinite(craters).all(axis=1)], boundary)


def write_count(name: str, prediction: Prediction, area: CountingArea | None, stem: Path) -> Count:
    """Craterstats cannot read a count of no craters, so that leaves no file."""
    assert prediction.place
    count, (diam, scc) = count_craters(prediction, area), (stem.with_name(stem.name + suffix) for suffix in SUFFIXES)
    if not len(count.craters):
        diam.unlink(missing_ok=True)
        scc.unlink(missing_ok=True)
        return count
    heading = [
        f"# Model-labelled craters in {json.dumps(name)}, at a score of {prediction.card.threshold:.3f} or more.",
        "# Units: km, km^2 and degrees.",
    ]
    # Craterstats would misread an exponent.
    km2, (equatorial, polar) = (
        np.format_float_positional(count.km2, 9, fractional=False, trim="0"),
        prediction.place.radii,
    )
    craters = [f"{km:.6f}\t1\t{lon:.7f}\t{lat:.7f}" for km, lon, lat in count.craters.tolist()]
    corners = [
        f"{number}\t{'int' if hole else 'ext'}\t{lon:.7f}\t{lat:.7f}"
        for number, (hole, ring) in enumerate(count.boundary, 1)
        for lon, lat in ring[np.isfinite(ring).all(axis=1)].tolist()
    ]
    body = [
        f"{axis}_axis_radius = {metres / 1000:.3f} <km>"
        for axis, metres in zip("abc", (equatorial, equatorial, polar), strict=True)
    ]
    body += [
        "unit_boundary = {vertex, sub_area, tag, lon, lat",
        *(f"{n}\t{row}" for n, row in enumerate(corners, 1)),
        "}",
    ]
    stem.parent.mkdir(parents=True, exist_ok=True)
    for path, lines in (
        (diam, [f"area = {km2}", "crater = {diameter, fraction, lon, lat"]),
        (scc, [*body, f"Total_area = {km2} <km^2>", "crater = {diam, fraction, lon, lat"]),
    ):
        path.write_text("\n".join([*heading, *lines, *craters, "}", ""]), encoding="ascii")
    return count
