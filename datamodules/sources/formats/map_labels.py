"""What a GeoJSON file or a catalogue says, before it meets any raster."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from datamodules.sources.files import fold

_SIZE_WORD = re.compile(r"d|dia|diam|diameter|r|radius")
_KM_PER_UNIT = {"km": 1.0, "kilometers": 1.0, "kilometres": 1.0, "m": 1e-3, "meters": 1e-3, "metres": 1e-3}
# Catalogues give errors, ellipses' axes and sizes in other units beside the diameter itself.
_NOT_THE_VALUE = frozenset(
    {"sd", "std", "sigma", "err", "error", "uncertainty", "elli", "ellipse", "major", "minor", "min", "max", "ratio"}
    | {"depth", "floor", "ejecta", "px", "pix", "pixels", "northern", "southern", "eastern", "western", "camera"}
)


class Feature(NamedTuple):
    """What is known of an object besides its position and diameter."""

    rings: tuple[np.ndarray, ...] = ()
    """Each (N, 2), in the file's coordinates."""
    label: str | None = None
    ignored: bool = False
    image: str = ""
    """The raster that it was found on."""


@dataclass(eq=False)
class MapLabels:
    """In columns, since a global catalogue has over a million rows and a raster needs few of them."""

    format: str
    points: np.ndarray
    """(N, 2): each circle's centre, or a point on each outline."""
    diameters: np.ndarray
    """(N,): km on the ground; NaN for an outline."""
    features: dict[int, Feature] = field(default_factory=dict)
    crs: str | None = None
    """None for longitude and latitude on the raster's body."""
    skipped: int = 0
    """Points and lines, which enclose nothing."""
    faults: list[str] = field(default_factory=list)
    """Why each unreadable row or feature is so."""
    reading: str = ""
    """How its columns were understood."""
    source: str = ""


def words_of(title: str) -> list[str]:
    """`DiamKM`, `Diam_km` and `Diam (km)` have the same words."""
    return re.findall(r"[a-z]+", fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", title)))


def titles_with(pattern: re.Pattern[str], titles: Iterable[str]) -> list[str]:
    """Those that name this quantity itself."""
    return [
        title
        for title in titles
        if any(map(pattern.fullmatch, words_of(title))) and _NOT_THE_VALUE.isdisjoint(words_of(title))
    ]


def diameter_field(titles: Iterable[str]) -> tuple[str, float] | None:
    """The column that gives a crater's size, and what turns its values into diameters in km."""
    choices = []
    for title in titles_with(_SIZE_WORD, titles):
        words = words_of(title)
        units = [_KM_PER_UNIT[word] for word in words if word in _KM_PER_UNIT]
        sizes = [word for word in words if _SIZE_WORD.fullmatch(word)]
        is_lone_letter = len(sizes[0]) == 1 and len(words) > 1 + len(units)  # d/D, or R_squared
        if not is_lone_letter and {"deg", "degrees"}.isdisjoint(words):
            per_diameter = 2 if sizes[0].startswith("r") else 1
            choices.append((not units, per_diameter, title, per_diameter * (units or [1.0])[0]))
    return min(choices, key=lambda choice: choice[:2])[2:] if choices else None
