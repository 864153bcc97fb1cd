"""Text labels, one object a line: YOLO (boxes, turned boxes, polygons) and DOTA."""

import io
import re

from datamodules.sources.formats.annotation import (
    Annotation,
    LabelError,
    class_name,
    is_set,
    number,
    numbers,
    point_list,
)
from datamodules.sources.shapes import Shape, box_around, centred_box, outlined

_DOTA_HEADER = re.compile(r"(imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
# A fraction may stray past 1 where a box overhangs the edge; a value in pixels is far beyond.
_LARGEST_FRACTION = 2.0


def parse_text(text: str, names: dict[int, str] | None) -> Annotation:
    """`names` gives YOLO's class numbers their names; without it the numbers are the names."""
    lines = ((row, line) for row, line in enumerate(map(str.strip, io.StringIO(text, None)), 1) if line)
    is_dota, shapes = False, list[Shape]()
    for position, (row, line) in enumerate(lines):
        if _DOTA_HEADER.match(line):
            is_dota = is_dota or not position
        elif line[0] != "#":
            words, what = line.split(), f"line {row}"
            is_dota = is_dota or (not shapes and _is_dota(words))
            shapes.append(_dota_shape(words, what) if is_dota else _yolo_shape(words, what, names))
    return Annotation("dota", shapes) if is_dota else Annotation("yolo", shapes, relative=True)


def _is_dota(words: list[str]) -> bool:
    return len(words) > 8 and not re.fullmatch(r"[-+.,\deE]+|nan|inf", words[8])


def _dota_shape(words: list[str], what: str) -> Shape:
    if len(words) < 9:
        raise LabelError(f"{what} has {len(words)} values; a DOTA line has eight coordinates and a class")
    has_flag = len(words) > 9 and words[-1].isdigit()
    name = class_name(" ".join(words[8:-1] if has_flag else words[8:]), what)
    return Shape(name, box_around(point_list(words[:8], what)), has_flag and is_set(words[-1]))


def _yolo_shape(words: list[str], what: str, names: dict[int, str] | None) -> Shape:
    if len(words) == 6:  # A detector's output ends with its confidence.
        words = words[:5]
    if len(words) < 5 or len(words) % 2 == 0:
        raise LabelError(
            f"{what} has {len(words)} values; a YOLO line has a class number, then x y width height or x y pairs, "
            "with spaces between"
        )
    index = number(words[0], f"the class number on {what}")
    if index < 0 or not index.is_integer():
        raise LabelError(f"the class number on {what} is {words[0]}; it must be a whole number from 0")
    if names is not None and index not in names:
        raise LabelError(
            f"{what} has class number {index:.0f}, beyond the list of {len(names)} names, which counts from 0. "
            "Add the name to data.yaml or classes.txt"
        )
    name = f"{index:.0f}" if names is None else names[int(index)]
    values = numbers(words[1:], what)
    if (largest := max(map(abs, values))) > _LARGEST_FRACTION:
        raise LabelError(
            f"{what} has the value {largest:g}, which looks like pixels. "
            "YOLO values are fractions: divide them by the image's width and height"
        )
    return Shape(name, centred_box(*values)) if len(values) == 4 else outlined(name, point_list(values, what))
