"""Bowl-shaped craters with raised rims, on rolling regolith under a low sun."""

import numpy as np
from PIL import Image

from datamodules.sources.scenes.canvas import clouds, direction
from datamodules.sources.shapes import Box, centred_box


def draw_craters(rng: np.random.Generator, size: int, empty: bool) -> tuple[Image.Image, list[Box]]:
    ground = clouds(rng, size, (5, 12, 28, 60, 110)) * size * rng.uniform(0.003, 0.007)
    craters: list[tuple[float, float, float]] = []
    radii = np.maximum(size * 0.022 * (1 - rng.random(0 if empty else rng.integers(5, 15)) * 0.95) ** -0.6, 2)
    for radius in sorted(radii.tolist(), reverse=True):
        x, y = rng.uniform(0.03 * size, 0.97 * size, 2).tolist()
        # A later, smaller crater may cut an older one's rim, but does not wipe it out.
        if all(np.hypot(x - cx, y - cy) > (r + radius) * 0.7 or r > 3 * radius for cx, cy, r in craters):
            craters.append((x, y, radius))
            _dig(ground, x, y, radius, depth=radius * rng.uniform(0.2, 0.42))
    down, right = np.gradient(ground)
    sun = direction(rng.uniform(0, 2 * np.pi)).tolist()
    light = np.clip(
        1 + rng.uniform(1.1, 1.6) * (right * sun[0] + down * sun[1]) / np.sqrt(1 + right**2 + down**2), 0.12, 2
    )
    albedo = rng.uniform(90, 140) * (1 + 0.05 * clouds(rng, size, (4, 14)))
    pixels = albedo * light + rng.standard_normal((size, size), np.float32) * 3
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    return image, [centred_box(x, y, 2 * radius, 2 * radius) for x, y, radius in craters]


def _dig(ground: np.ndarray, x: float, y: float, radius: float, depth: float) -> None:
    rows, columns = (slice(max(int(at - 2 * radius), 0), min(int(at + 2 * radius) + 1, len(ground))) for at in (y, x))
    ys, xs = np.ogrid[rows, columns]
    distance = np.hypot(xs + 0.5 - x, ys + 0.5 - y) / radius
    bowl, apron = distance**2.5 - 0.8, 0.2 * np.clip(2 - distance, 0, 1) ** 3
    ground[rows, columns] += depth * np.where(distance < 1, bowl, apron)
