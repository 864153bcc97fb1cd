"""A river through fields, from above, with roads, houses, boats and bridges."""

import numpy as np
from PIL import Image

from datamodules.sources.scenes.canvas import Canvas, clouds, direction, tint
from datamodules.sources.shapes import Box

_LANDS = ((95, 120, 70), (135, 135, 90), (155, 140, 110), (75, 105, 70))
_WATERS = ((40, 75, 100), (50, 90, 95), (35, 55, 75), (75, 105, 120))
_ROOFS = ((170, 90, 70), (200, 200, 195), (110, 115, 125), (80, 110, 160))


def draw_bridges(rng: np.random.Generator, size: int, empty: bool) -> tuple[Image.Image, list[Box]]:
    land = tint(rng, rng.choice(_LANDS), 10)
    canvas = Canvas(land + clouds(rng, size, (5, 16, 60))[..., None] * 10, size)
    heading = rng.uniform(0, np.pi)
    _countryside(canvas, rng, land, heading)
    along, across = direction(heading), direction(heading + np.pi / 2)
    steps = np.linspace(-0.9, 0.9, 61)[:, None]
    bends = rng.uniform(-0.12, 0.12) + rng.uniform(0.02, 0.08) * np.sin(steps * rng.uniform(3, 7) + rng.uniform(0, 6))
    course = 0.5 + steps * along + bends * across
    half_widths = rng.uniform(0.045, 0.1) * (1 + 0.18 * np.sin(steps * rng.uniform(4, 9) + rng.uniform(0, 6)))

    crossings = [] if empty else rng.permutation([21, 30, 39])[: rng.choice([1, 1, 2, 2, 3])] + rng.integers(-1, 2)
    skew, asphalt = rng.normal(0, 0.2), tint(rng, (135, 135, 135))
    ways = [(index, direction(heading + np.pi / 2 + skew + rng.normal(0, 0.06))) for index in crossings]
    widths = rng.uniform(0.022, 0.042, len(ways))
    canvas.line(course + across * rng.choice([-1, 1]) * rng.uniform(0.2, 0.35), asphalt, 0.02)
    for (index, way), width in zip(ways, widths, strict=True):
        canvas.line([course[index] - way, course[index] + way], asphalt, width * 0.8)
    if rng.random() < 0.5:  # A road that ends at the bank is no bridge.
        end = course[rng.choice([16, 25, 35, 44])]
        canvas.line([end, end + across * rng.choice([-1, 1])], asphalt, 0.02)

    water = tint(rng, rng.choice(_WATERS), 6)
    for margin, colour in ((0.012, land * 0.5 + (90, 85, 70)), (0, water + 12), (-0.012, water)):
        offsets = (half_widths + margin) * across
        canvas.polygon(np.concatenate([course + offsets, (course - offsets)[::-1]]), colour)
    for index in rng.integers(12, 49, rng.integers(0, 4)):
        canvas.polygon(_rectangle(course[index] + across * rng.normal(0, 0.012), along, 0.02, 0.006), (225, 225, 220))
    boxes = [
        _bridge(canvas, rng, course[index], way, half_widths[index, 0] / abs(way @ across) + 0.035, width / 2, water)
        for (index, way), width in zip(ways, widths, strict=True)
    ]
    return canvas.photograph(rng), boxes


def _rectangle(centre: np.ndarray, way: np.ndarray, half_length: float, half_width: float) -> np.ndarray:
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (half_length, half_width)
    return centre + corners @ np.array([way, (-way[1], way[0])])


def _countryside(canvas: Canvas, rng: np.random.Generator, land: np.ndarray, heading: float) -> None:
    grid = direction(heading + rng.normal(0, 0.4))
    for centre in rng.random((rng.integers(6, 14), 2)):
        canvas.polygon(_rectangle(centre, grid, *rng.uniform(0.05, 0.15, 2)), tint(rng, land, 16))
    for wood in rng.random((rng.integers(2, 6), 2)):
        for tree in wood + rng.normal(0, 0.04, (14, 2)):
            canvas.ellipse(tree, rng.uniform(0.007, 0.016), np.add((45, 75, 45), rng.normal(0, 7)))
    for village in rng.random((rng.integers(1, 4), 2)):
        for centre in village + rng.normal(0, 0.06, (7, 2)):
            house = _rectangle(centre, grid, *rng.uniform(0.008, 0.024, 2))
            canvas.polygon(house + 0.005, land * 0.45)
            canvas.polygon(house, _ROOFS[rng.integers(len(_ROOFS))])


def _bridge(
    canvas: Canvas,
    rng: np.random.Generator,
    centre: np.ndarray,
    way: np.ndarray,
    half_length: float,
    half_width: float,
    water: np.ndarray,
) -> Box:
    deck, concrete = _rectangle(centre, way, half_length, half_width), tint(rng, (175, 173, 168))
    canvas.polygon(_rectangle(centre + 0.009, way, half_length - 0.025, half_width), water * 0.5)
    for step in (-0.35, 0.35):
        canvas.polygon(_rectangle(centre + way * half_length * step, way, 0.005, half_width + 0.007), concrete - 25)
    canvas.polygon(deck, concrete)
    for rail in (deck[:2], deck[2:]):
        canvas.line(rail, concrete + 50, 0.004)
    for step in rng.uniform(-0.8, 0.8, rng.integers(0, 3)):
        canvas.polygon(_rectangle(centre + way * half_length * step, way, 0.007, 0.0035), rng.uniform(30, 240, 3))
    return canvas.box(deck)
