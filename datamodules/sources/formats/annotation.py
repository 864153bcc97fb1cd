"""What a label file says about one image, and the checks that every parser shares."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from datamodules.sources.shapes import Shape

_FARTHEST = 1e7
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x1b\x7f\ud800-\udfff]")


class LabelError(ValueError):
    """A label that cannot be read. The message gives the cause; the caller adds the file."""


@dataclass(eq=False, slots=True)
class Annotation:
    """One image's labels."""

    format: str
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[int, int] | None = None
    """The image's width and height according to the label."""
    image: str = ""
    """The image's path according to the label."""
    shared: bool = False
    """The file labels many images, so `image`, not the file's name, says which one this is."""
    relative: bool = False
    """Coordinates are fractions of the image's size."""
    embedded: bool = False
    """The label file holds a copy of the image."""
    skipped: int = 0
    """Points and lines, which enclose nothing."""
    source: str = ""
    """The label file, relative to the set's root."""
    error: str = ""
    """Why the file could not be read."""


def number(value: Any, what: str) -> float:
    if value is None:
        raise LabelError(f"{what} is missing")
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        result = math.nan
    if not abs(result) < _FARTHEST:
        raise LabelError(f"{what} is {str(value)[:40]!r}, which is not a usable number")
    return result


def numbers(values: Sequence[Any], what: str) -> list[float]:
    with suppress(TypeError, ValueError, OverflowError):
        if sum(map(abs, results := list(map(float, values)))) < _FARTHEST:
            return results
    return [number(value, f"a coordinate of {what}") for value in values]


def point_list(values: Sequence[Any], what: str) -> list[tuple[float, float]]:
    """x, y, x, y, ... as points."""
    if not values or len(values) % 2:
        raise LabelError(f"{what} has {len(values)} coordinates, which is not a list of x, y pairs")
    results = numbers(values, what)
    return list(zip(results[::2], results[1::2], strict=True))


def stated_size(width: Any, height: Any) -> tuple[int, int] | None:
    """The size that a label states, or None where it is absent or zero."""
    size = round(number(width or 0, "the width")), round(number(height or 0, "the height"))
    return size if min(size) > 0 else None


def class_name(value: Any, what: str) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise LabelError(f"{what} has no class name")
    if _CONTROL_CHARACTER.search(str(value)):
        raise LabelError(f"the class name of {what}, {str(value)[:40]!r}, holds a control character")
    return str(value)


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "2", "true", "yes")
