"""Generated, labelled scenes: what `fit` trains on when it is given no data."""

from pathlib import Path
from typing import Literal

import numpy as np

from datamodules.sources.record import Record
from datamodules.sources.scenes.bridges import draw_bridges
from datamodules.sources.scenes.craters import draw_craters
from datamodules.sources.scenes.nests import draw_nests
from datamodules.sources.writers import write_labels

_PAINTERS = {"nest": draw_nests, "crater": draw_craters, "bridge": draw_bridges}


def write_demo(
    task: Literal["nest", "crater", "bridge"], folder: Path, count: int, seed: int = 0, size: int = 256
) -> None:
    """Write `count` scenes of `size` pixels a side: Pascal VOC, or labelme for craters."""
    images = Path(folder) / ("" if task == "crater" else "JPEGImages")
    images.mkdir(parents=True, exist_ok=True)
    records = []
    for index in range(count):
        # Every sixth is empty, by position, so that even a handful of scenes can be split and trained on.
        image, boxes = _PAINTERS[task](np.random.default_rng([seed, index]), size, index % 6 == 5)
        path = images / f"{task}_{index:04}.jpg"
        image.save(path, quality=90)
        corners = np.array(boxes, np.float32).reshape(-1, 4)
        records.append(Record(path, path.name, size, size, corners, np.zeros(len(boxes), np.int64)))
    if task == "crater":
        write_labels(records, [task], "labelme", images)
    else:
        write_labels(records, [task], "voc", Path(folder) / "Annotations")
