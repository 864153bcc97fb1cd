"""Line charts, laid out here and drawn as SVG by the `chart` macro, so that their words stay text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import LogLocator, MaxNLocator
from numpy.typing import ArrayLike

LEFT, RIGHT, TOP, BOTTOM = 48, 346, 10, 200
"""The plot's edges in the macro's view box of 360 × 240."""
MOST_POINTS = 300
MOST_DOTS = 25


class Series(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike


class Axis(NamedTuple):
    title: str = ""
    span: tuple[float, float] | None = None
    """By default, that of the values."""
    log: bool = False


SHARE = Axis(span=(0, 1))


@dataclass
class Chart:
    """Positions are in the view box."""

    title: str
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, list[tuple[float, float]], bool]]
    """Name, points, and whether each point gets a dot."""
    marked: tuple[str, float, float] | None
    frame: tuple[int, int, int, int] = LEFT, RIGHT, TOP, BOTTOM


def line_chart(
    title: str, series: Sequence[Series], x: Axis, y: Axis, marked: tuple[str, float, float] | None = None
) -> Chart:
    """`marked` is one point to ring, with its name. Values that an axis cannot show are left out."""
    points = [_drawable(each, x, y) for each in series]
    every = np.concatenate([np.zeros((0, 2)), *points])
    across, up = _Scale(x, every[:, 0], LEFT, RIGHT), _Scale(y, every[:, 1], BOTTOM, TOP)
    lines = [
        (each.name, [(across(a), up(b)) for a, b in drawn], len(drawn) <= MOST_DOTS)
        for each, drawn in zip(series, points, strict=True)
    ]
    ring = marked and (marked[0], across(marked[1]), up(marked[2]))
    return Chart(title, x.title, y.title, across.ticks(), up.ticks(), lines, ring)


def _drawable(series: Series, x: Axis, y: Axis) -> np.ndarray:
    points = np.column_stack([series.x, series.y]).astype(float)
    points = points[(np.isfinite(points) & ((points > 0) | [not x.log, not y.log])).all(1)]
    return points[np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round().astype(int)]


class _Scale:
    def __init__(self, axis: Axis, values: np.ndarray, start: int, end: int) -> None:
        low, high = axis.span or ((values.min(), values.max()) if len(values) else (1, 1))
        if axis.log:
            low, high = low / 1.15, high * 1.15
            self.steps = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)).tick_values(low, high)
        if not axis.log or high < 6 * low:
            low, high = (low, high) if axis.log else (min(low, 0), high or 1)
            self.steps = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
        self.warp = np.log if axis.log else np.asarray
        self.low, self.high, self.start, self.end = low, high, start, end

    def __call__(self, value: float) -> float:
        place, low, high = self.warp([value, self.low, self.high])
        return round(float(self.start + (self.end - self.start) * (place - low) / (high - low)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self(step), f"{step:g}") for step in self.steps if self.low <= step <= self.high * (1 + 1e-9)]
