"""Run-length masks, against pycocotools."""

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from datamodules.sources.masks import read_mask

from .sets import BOX, HEIGHT, NEST, WIDTH, coco, objects_of, photo, problems, put, read


def runs_of(flat):
    return np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), len(flat)]).tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["compressed", "list", "cvat"])
def test_a_run_length_mask_is_the_craters_outline(tmp_path, form, seed):
    truth = np.zeros((HEIGHT, WIDTH), np.uint8)
    truth[9 * seed : 60, 11 * seed : 70] = np.random.default_rng(seed).random((60 - 9 * seed, 70 - 11 * seed)) < 0.7
    photo(tmp_path / "a.png")
    if form == "cvat":
        runs = ", ".join(map(str, runs_of(truth[:, 11 * seed :].ravel().astype(int))))
        mask = f'<mask label="crater" rle="{runs}" left="{11 * seed}" top="0" width="{WIDTH - 11 * seed}" height="60"/>'
        put(tmp_path / "all.xml", f'<annotations><image name="a.png">{mask}</image></annotations>')
    else:
        packed = coco_mask.encode(np.asfortranarray(truth))["counts"].decode()
        counts = packed if form == "compressed" else runs_of(truth.T.ravel().astype(int))
        put(tmp_path / "all.json", coco({"a.png": NEST}, segmentation={"size": [HEIGHT, WIDTH], "counts": counts}))
        assert objects_of(read(tmp_path)) == {"a.png": [("nest", BOX)]}
    [record] = read(tmp_path, "craters").records
    assert np.array_equal(read_mask(record), truth) and record.boxes.tolist() == [[11 * seed, 9 * seed, 70, 60]]


@pytest.mark.parametrize(("size", "counts"), [([60, 80], [5, 5]), ([60, 80], "~"), ([10**6] * 2, [0, 10**12])])
def test_runs_that_do_not_fill_their_image_are_refused(tmp_path, size, counts):
    photo(tmp_path / "a.png")
    put(tmp_path / "all.json", coco({"a.png": NEST}, segmentation={"size": size, "counts": counts}))
    assert "run-length mask" in problems(tmp_path, "craters")["all.json"]
