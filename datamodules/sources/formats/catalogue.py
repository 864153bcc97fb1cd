"""Tables of objects: crater catalogues, and the tables that `predict` writes."""

import csv
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

import numpy as np

from datamodules.sources.formats.annotation import Annotation, LabelError, class_name, number
from datamodules.sources.formats.map_labels import Feature, MapLabels, diameter_field, titles_with, words_of
from datamodules.sources.shapes import Shape, box_around, centred_box

_LONGITUDE, _LATITUDE = (
    re.compile("(center|centre)?(lon|long|lng|longitude)"),
    re.compile("(center|centre)?(lat|latitude)"),
)
_TITLE_LINES = 50
_SIZES = {1: "diameter in km", 2: "radius in km", 1e-3: "diameter in m", 2e-3: "radius in m"}
_CORNERS, _CIRCLE = ("xmin", "ymin", "xmax", "ymax"), ("x", "y", "diameter")
_BY_SIDE = re.compile(r"([\d.]+)\s*°?\s*([NESW])?", re.IGNORECASE)
_OTHER_TITLES = {"filename": "image", "class": "label", "x_coord": "lon", "y_coord": "lat"}


class _Ground(NamedTuple):
    """The columns that place a circle on a map."""

    lon: int
    lat: int
    size: int
    km_per_unit: float
    eastward: int


def parse_table(file: IO[str]) -> tuple[MapLabels | None, list[Annotation]]:
    """The rows that have a position on the ground, and the images of those that have one only in pixels."""
    titles, rows, decimal_comma = _open(file)
    plain = [_OTHER_TITLES.get(title.lower(), title.lower()) for title in titles]
    ground, in_pixels = _ground_columns(titles), _pixel_columns(plain)
    circles, images = array("d"), dict[str, Annotation]()
    labels = MapLabels("catalogue", np.zeros((0, 2)), np.zeros(0))
    for line, row in rows:
        row += [""] * (len(titles) - len(row))
        cells = dict(zip(plain, map(str.strip, row), strict=False)) if "image" in plain else {}
        image = cells.get("image", "").removeprefix("./")
        annotation = None
        try:
            if len(row) > len(titles) and "".join(row[len(titles) :]).strip():
                raise LabelError(f"it has {len(row)} cells under {len(titles)} titles")
            # In `predict`'s row for a photo, the position is the camera's and the diameter is in pixels.
            if ground and (not in_pixels or (row[ground.lon].strip() and not cells.get("camera_lon"))):
                circles.extend(_circle(row, ground, titles, decimal_comma))
                if image:
                    labels.features[len(circles) // 3 - 1] = Feature(image=image)
            else:
                annotation = images.setdefault(image, Annotation("table", image=image, shared=True))
                annotation.shapes.append(_shape(cells, in_pixels, decimal_comma))
        except LabelError as error:
            if annotation:
                annotation.error = f"line {line}: {error}"
            else:
                labels.faults.append(f"line {line}: {error}")
    table = np.reshape(circles, (-1, 3))
    labels.points, labels.diameters = table[:, :2], table[:, 2]
    if ground:
        size = _SIZES[ground.km_per_unit]
        labels.reading = (
            f"{titles[ground.lon]} is degrees {'east' if ground.eastward > 0 else 'west'}, "
            f"{titles[ground.lat]} degrees north, and {titles[ground.size]} the {size}"
        )
    return labels if len(table) or labels.faults else None, list(images.values())


def _open(file: IO[str]) -> tuple[list[str], Iterator[tuple[int, list[str]]], bool]:
    """The titles, the filled rows below them with their line numbers, and whether a comma is the decimal mark."""
    for number_of_line, line in enumerate(islice(file, _TITLE_LINES), 1):
        delimiter = max(",;\t", key=line.count)
        titles = [title.strip() for title in next(csv.reader([line.lstrip("# ")], delimiter=delimiter), [])]
        if _ground_columns(titles) or _pixel_columns([_OTHER_TITLES.get(t.lower(), t.lower()) for t in titles]):
            reader = csv.reader(chain([""] * number_of_line, file), delimiter=delimiter, skipinitialspace=True)
            rows = ((reader.line_num, row) for row in reader if "".join(row).strip() and not _is_remark(row))
            return titles, rows, delimiter != ","
    raise LabelError("no line names the columns of a catalogue: longitude, latitude and diameter")


def _is_remark(row: list[str]) -> bool:
    return row[0].startswith("#") and not "".join(row[2:]).strip()


def _ground_columns(titles: list[str]) -> _Ground | None:
    named = [_OTHER_TITLES.get(title.lower(), title) for title in titles]
    lons, lats, size = titles_with(_LONGITUDE, named), titles_with(_LATITUDE, named), diameter_field(named)
    if not (lons and lats and size):
        return None
    eastward = 1 if {"west", "w"}.isdisjoint(words_of(lons[0])) else -1
    return _Ground(named.index(lons[0]), named.index(lats[0]), named.index(size[0]), size[1], eastward)


def _pixel_columns(titles: list[str]) -> tuple[str, ...]:
    return next((columns for columns in (_CORNERS, _CIRCLE) if {"image", *columns} <= set(titles)), ())


def _circle(row: list[str], ground: _Ground, titles: list[str], decimal_comma: bool) -> tuple[float, float, float]:
    try:
        lon, lat, size = float(row[ground.lon]) * ground.eastward, float(row[ground.lat]), float(row[ground.size])
    except ValueError:
        lon = _degrees(row[ground.lon], titles[ground.lon], decimal_comma, ground.eastward)
        lat = _degrees(row[ground.lat], titles[ground.lat], decimal_comma, 1)
        size = _value(row[ground.size], titles[ground.size], decimal_comma)
    if not abs(lat) <= 90 or not abs(lon) <= 360:
        raise LabelError(f"longitude {lon:g}, latitude {lat:g} is no position in degrees")
    if not 0 < size < np.inf:
        raise LabelError(f"{titles[ground.size]} is {size:g}, which is no size")
    return lon, lat, size * ground.km_per_unit


def _degrees(cell: str, title: str, decimal_comma: bool, sign: int) -> float:
    """Also `12.5°` and `12.5 W`."""
    match = _BY_SIDE.fullmatch(cell.strip().replace(",", "." if decimal_comma else ","))
    if match and match[2]:
        return number(match[1], title) * (-1 if match[2].upper() in "SW" else 1)
    return _value(cell.strip().removesuffix("°"), title, decimal_comma) * sign


def _value(cell: str, title: str, decimal_comma: bool) -> float:
    return number((cell.replace(",", ".") if decimal_comma else cell).replace("−", "-").strip() or None, title)


def _shape(cells: dict[str, str], columns: tuple[str, ...], decimal_comma: bool) -> Shape:
    values = [_value(cells[column], column, decimal_comma) for column in columns]
    if columns == _CIRCLE:
        x, y, diameter = values
        return Shape("crater", centred_box(x, y, diameter, diameter), circle=(x, y, abs(diameter) / 2))
    # `predict` puts a quote before a name that a spreadsheet would run.
    name = re.sub(r"^'(?=[-=+@])", "", cells.get("label", "object"))
    return Shape(class_name(name, "the row"), box_around([values[:2], values[2:]]))
