"""Write a large labelled set of distinct 1024 px photos, to time `check` and the start of `fit` on.

python benchmarks/large_set.py FOLDER COUNT
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from datamodules.sources.record import Record
from datamodules.sources.scenes.canvas import clouds
from datamodules.sources.writers import write_labels

SIDE = 1024
_GROUND_SIDE = 4096


def write_large_set(folder: Path, count: int, seed: int = 0) -> None:
    """Each photo is four random cuts of one grainy ground: cheap to make, yet as slow to decode as a real one."""
    rng, half = np.random.default_rng(seed), SIDE // 2
    light = clouds(rng, _GROUND_SIDE, (60, 200, 700, 2000)) * 30 + 120
    layers = [(light + clouds(rng, _GROUND_SIDE, (90,)) * 12).clip(0, 255).astype(np.uint8) for _ in range(3)]
    ground, image = Image.fromarray(np.dstack(layers)), Image.new("RGB", (SIDE, SIDE))
    (folder / "JPEGImages").mkdir(parents=True)
    records = []
    for index in range(count):
        for corner, (x, y) in enumerate(rng.integers(0, _GROUND_SIDE - half, (4, 2)).tolist()):
            image.paste(ground.crop((x, y, x + half, y + half)), (corner % 2 * half, corner // 2 * half))
        path = folder / "JPEGImages" / f"{index:06}.jpg"
        image.save(path, quality=80)
        starts = rng.integers(0, SIDE - 200, (3, 2))
        boxes = np.hstack([starts, starts + rng.integers(40, 200, (3, 2))]).astype(np.float32)
        records.append(Record(path, path.name, SIDE, SIDE, boxes, np.zeros(3, np.int64)))
    write_labels(records, ["nest"], "voc", folder / "Annotations")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    write_large_set(arguments.folder, arguments.count)
