"""A lattice tower against the sky or fields, with wires, insulators, signs and nests of twigs."""

from itertools import pairwise

import numpy as np
from PIL import Image

from datamodules.sources.scenes.canvas import Canvas, clouds, direction, tint
from datamodules.sources.shapes import Box

_SKIES = ((120, 165, 220), (175, 195, 215), (200, 203, 208), (215, 195, 175))
_LANDS = ((85, 120, 65), (125, 135, 85), (150, 140, 105), (65, 95, 70))
_SIGNS = ((225, 190, 40), (200, 55, 45), (235, 235, 230), (45, 60, 85))


def draw_nests(rng: np.random.Generator, size: int, empty: bool) -> tuple[Image.Image, list[Box]]:
    canvas = Canvas(_landscape(rng, size), size)
    for _ in range(rng.integers(0, 5)):
        _bush(canvas, rng)
    perches = rng.permutation(_tower(canvas, rng))
    perches = perches[(np.abs(perches - 0.5) < 0.42).all(axis=1)]
    for centre in perches[len(perches) - rng.integers(0, 3) :]:
        canvas.polygon(centre + rng.uniform(0.015, 0.035, 2) * [[-1, -1], [1, -1], [1, 1], [-1, 1]], rng.choice(_SIGNS))
    centres: list[np.ndarray] = []
    wanted = 0 if empty else rng.choice([1, 1, 2, 2, 3])
    for centre in perches:
        if len(centres) < wanted and all(np.abs(centre - other).max() > 0.2 for other in centres):
            centres.append(centre)
    boxes = [_nest(canvas, rng, centre) for centre in centres]
    return canvas.photograph(rng), boxes


def _landscape(rng: np.random.Generator, size: int) -> np.ndarray:
    height = np.linspace(0, 1, size, dtype=np.float32)[:, None]
    haze = np.clip(clouds(rng, size, (4, 9, 20)) * 0.3 + height * 0.45, 0, 1)[..., None]
    sky = tint(rng, rng.choice(_SKIES), 10)
    land = tint(rng, rng.choice(_LANDS)) + clouds(rng, size, (6, 20, 60))[..., None] * 13
    horizon = rng.uniform(0.2, 1.15) + 0.04 * np.sin(height.T * rng.uniform(2, 9) + rng.uniform(0, 6))
    return np.where((height > horizon)[..., None], land, sky + (240 - sky) * haze)


def _bush(canvas: Canvas, rng: np.random.Generator) -> None:
    centre, colour = rng.uniform((0, 0.93), (1, 1.03)), tint(rng, (50, 85, 45), 8)
    for offset in rng.normal(0, 0.028, (12, 2)):
        canvas.ellipse(centre + offset, rng.uniform(0.012, 0.03), colour + rng.normal(0, 9))


def _tower(canvas: Canvas, rng: np.random.Generator) -> np.ndarray:
    """Draw it, and return the (N, 2) places where a bird could build."""
    steel = tint(rng, rng.choice([(85, 90, 96), (150, 155, 160), (205, 208, 212)]), 8)
    top, foot = np.array([rng.uniform(0.33, 0.67), rng.uniform(-0.1, 0.12)]), np.array([rng.uniform(0.35, 0.65), 1.05])
    levels = np.linspace(0, 1, rng.integers(7, 10))[:, None] ** 1.15
    spine = top + (foot - top) * levels
    half_width = (rng.uniform(0.025, 0.05) + rng.uniform(0.08, 0.17) * levels**1.5) * direction(rng.normal(0, 0.05))
    left, right = spine - half_width, spine + half_width
    for (a, b), (c, d) in pairwise(zip(left, right, strict=True)):
        canvas.line([a, d, c, b, a], steel - 15, 0.005)
    canvas.line(left, steel, 0.011)
    canvas.line(right, steel, 0.011)
    perches, slope = list(spine[1:-1]), rng.normal(0, 0.25)
    for level in (2, 4):
        reach = rng.uniform(0.15, 0.27)
        for leg, side in ((left, -1), (right, 1)):
            tip = leg[level] + (side * reach, -0.01)
            lower, upper = (np.linspace(start, tip, 5) for start in (leg[level], leg[level - 1]))
            canvas.line([leg[level], tip, leg[level - 1]], steel, 0.008)
            canvas.line([lower[0], upper[1], lower[1], upper[2], lower[2], upper[3]], steel - 15, 0.004)
            _insulator_and_wire(canvas, rng, tip, slope)
            perches.append(lower[rng.integers(1, 4)] - (0, 0.025))
    return np.array(perches)


def _insulator_and_wire(canvas: Canvas, rng: np.random.Generator, tip: np.ndarray, slope: float) -> None:
    colour = tint(rng, rng.choice([(150, 190, 185), (225, 225, 220), (115, 65, 55)]), 6)
    discs = tip + np.arange(1, 8)[:, None] * (0, 0.013)
    for disc in discs:
        canvas.ellipse(disc, (0.014, 0.004), colour)
    along = np.linspace(-1, 1, 21)
    sag = 0.25 * np.abs(along) - 0.2 * along**2
    canvas.line(discs[-1] + np.column_stack([along, slope * along + sag]), (60, 62, 68), 0.003)


def _nest(canvas: Canvas, rng: np.random.Generator, centre: np.ndarray) -> Box:
    radii = rng.uniform(0.045, 0.095) * np.array([1, rng.uniform(0.6, 0.9)])
    colour = tint(rng, (98, 72, 45), 12)
    canvas.ellipse(centre, radii * 0.78, colour * 0.6)
    angles = rng.uniform(0, 2 * np.pi, 90)
    middles = direction(angles).T * rng.uniform(0.05, 0.8, (90, 1)) ** 0.5 * 0.9
    halves = direction(angles + np.pi / 2 + rng.normal(0, 0.6, 90)).T * rng.uniform(0.2, 0.5, (90, 1))
    twigs = centre + np.stack([middles - halves, middles + halves], axis=1).clip(-1.05, 1.05) * radii
    for twig, shade in zip(twigs, rng.uniform(0.45, 1.7, 90), strict=True):
        canvas.line(twig, colour * shade, 0.003)
    return canvas.box(twigs)
