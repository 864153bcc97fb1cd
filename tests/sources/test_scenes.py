"""The demo's scenes."""

import numpy as np
import pytest

from datamodules.sources.images import read_record
from datamodules.sources.scenes import write_demo

from .sets import read_for_fit


@pytest.mark.parametrize("task", ["nest", "crater", "bridge"])
def test_scenes_are_a_clean_set_whose_labels_lie_on_something(tmp_path, task):
    write_demo(task, tmp_path, 12, size=128)
    found = read_for_fit(tmp_path, "craters" if task == "crater" else "boxes")
    assert (found.classes, found.problems, found.copies) == ([task], [], [])
    assert found.pixels.channels == (1 if task == "crater" else 3)
    assert sum(not record.has_objects for record in found.records) == 2
    on_label, mirrored = [], []
    for record in found.records:
        grey = read_record(record, found.pixels).pixels.mean(axis=2)
        for x0, y0, x1, y1 in record.boxes.clip(0).round().astype(int):
            on_label.append(grey[y0:y1, x0:x1].std())
            mirrored.append(grey[::-1, ::-1][y0:y1, x0:x1].std())
    assert np.median(on_label) > 1.3 * np.median(mirrored)


def test_scenes_follow_their_seed(tmp_path):
    for folder, seed in (("a", 1), ("b", 1), ("c", 2)):
        write_demo("nest", tmp_path / folder, 1, seed, 64)
    a, b, c = (path.read_bytes() for path in sorted(tmp_path.rglob("*.jpg")))
    assert a == b != c
