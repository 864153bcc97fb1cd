"""The values that one option may take, as W&B's `parameters` describe them."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

KEYS = {"value", "values", "distribution", "min", "max", "q", "mu", "sigma"}
LARGEST_GRID = 5000
SIGMAS = 4
"""A normal distribution is cut this far from its mean."""


@dataclass(frozen=True)
class Choices:
    values: list[Any]


@dataclass(frozen=True)
class Numbers:
    """A distribution as a map from a place between 0 and 1, so that a sampler needs only the uniform one.

    With `log`, the bounds and the bell are of the value's natural logarithm.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    bell: NormalDist | None = None

    def value_at(self, place: float) -> float:
        value = self.low + place * (self.high - self.low)
        if self.bell:
            value = self.bell.inv_cdf(min(max(place, self.bell.cdf(self.low)), self.bell.cdf(self.high)))
        value = math.exp(value) if self.log else value
        if self.step is None:
            return float(f"{value:.6g}")
        value = round(value / self.step) * self.step
        return int(value) if self.step.is_integer() else round(value, 12)

    def place_of(self, value: Any) -> float | None:
        """None for what is no number, or lies outside the range."""
        if not isinstance(value, int | float) or (self.log and value <= 0):
            return None
        ends = self.value_at(0), self.value_at(1)
        if not ends[0] <= value <= ends[1]:
            return None
        warped = math.log(value) if self.log else value
        place = self.bell.cdf(warped) if self.bell else (warped - self.low) / (self.high - self.low)
        return min(max(place, 0.0), 1.0)

    def every(self) -> Choices:
        if self.step is None or self.log or self.bell:
            raise ValueError("a grid needs `values`, or a uniform range of whole numbers or with a step `q`")
        steps = range(round(self.low / self.step), round(self.high / self.step) + 1)
        if len(steps) > LARGEST_GRID:
            raise ValueError(f"{len(steps):,} values are too many for a grid; choose `method: bayes`")
        return Choices([self.value_at((step * self.step - self.low) / (self.high - self.low)) for step in steps])


Dimension = Choices | Numbers


def read_dimension(entry: Any) -> Dimension:
    """Raises a ValueError that says what is wrong with the entry."""
    if not isinstance(entry, dict):
        raise ValueError("give `values: [...]`, `value: ...`, or `min` and `max`")
    if unknown := sorted(map(str, entry.keys() - KEYS)):
        raise ValueError(f"`{unknown[0]}` is not supported; the keys are {', '.join(sorted(KEYS))}")
    if "value" in entry:
        return Choices([entry["value"]])
    if "values" in entry:
        values = entry["values"]
        if not isinstance(values, list) or not values:
            raise ValueError("`values` must be a list of one value or more")
        return Choices([value for place, value in enumerate(values) if value not in values[:place]])
    whole = all(isinstance(entry.get(bound), int) for bound in ("min", "max"))
    return _numbers(entry, str(entry.get("distribution", "int_uniform" if whole else "uniform")))


def _numbers(entry: dict[str, Any], distribution: str) -> Numbers:
    kind, log = distribution.removeprefix("q_"), "log_" in distribution
    step = _number(entry, "q", 1) if kind != distribution or kind == "int_uniform" else None
    if step is not None and step <= 0:
        raise ValueError("`q` must be above 0")
    if kind in ("normal", "log_normal"):
        mean, sigma = _number(entry, "mu", 0), _number(entry, "sigma", 1)
        if sigma <= 0:
            raise ValueError("`sigma` must be above 0")
        return Numbers(mean - SIGMAS * sigma, mean + SIGMAS * sigma, log, step, NormalDist(mean, sigma))
    if kind not in ("uniform", "int_uniform") and kind.removeprefix("inv_").removesuffix("_values") != "log_uniform":
        raise ValueError(
            f"the distribution {distribution!r} is not supported; choose one such as uniform, log_uniform_values, "
            "int_uniform or normal"
        )
    low, high = _number(entry, "min"), _number(entry, "max")
    if low >= high:
        raise ValueError("`min` must be below `max`")
    if kind.endswith("_values"):
        if low <= 0:
            raise ValueError("`min` must be above 0 on a logarithmic scale")
        low, high = math.log(low), math.log(high)
    elif log and max(-low, high) > 100:
        raise ValueError(f"{distribution} takes exponents of e; for the values themselves, use {distribution}_values")
    elif kind == "inv_log_uniform":
        low, high = -high, -low
    elif kind == "int_uniform":  # Each end is then as likely as any other number.
        low, high = low - 0.499, high + 0.499
    return Numbers(low, high, log, step)


def _number(entry: dict[str, Any], key: str, default: float = math.nan) -> float:
    try:
        number = float(entry.get(key, default))  # YAML reads 1e-4 as text.
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"`{key}` must be a number")
    return number
