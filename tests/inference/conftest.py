"""A model that is exactly right about white shapes, so that whatever goes wrong is the fault of what surrounds it."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio
from scipy import ndimage

from datamodules.card import Card
from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule
from datamodules.sources.pixels import header, scrolling
from experiments.inference import opening, predictor

CARDS = {
    "crater": Card("crater", ["crater"], PixelRule(1), Framing(128, None, True), 0.4, mask_threshold=0.3),
    "bridge": Card("bridge", ["bridge"], PixelRule(3), Framing(128, 128, usual_side=256, largest_side=256), 0.55),
}


@pytest.fixture
def model(monkeypatch):
    """Stands in for any --weights. `shown` counts its tiles, and it is interrupted once it has seen `limit`."""
    state = SimpleNamespace(shown=0, limit=np.inf)

    def run(images):
        state.shown += len(images)
        if state.shown > state.limit:
            raise KeyboardInterrupt
        boxes, scores = np.zeros((len(images), 99, 4), np.float32), np.zeros((len(images), 99, 1), np.float32)
        white = images[..., 0] > 127
        for row, image in enumerate(white):
            for slot, (rows, columns) in enumerate(ndimage.find_objects(ndimage.label(image)[0])):
                boxes[row, slot] = columns.start, rows.start, columns.stop, rows.stop
                scores[row, slot] = 0.9 if min(boxes[row, slot, :2]) > 0 and max(boxes[row, slot]) < 128 else 0.6
        return {"boxes": boxes, "scores": scores} | ({"mask": white.astype(np.float32)} if images.shape[3] == 1 else {})

    monkeypatch.setattr(predictor, "open_model", lambda path, task, **_: (run, CARDS[task or "crater"]))
    return state


@pytest.fixture
def by_rows(monkeypatch):
    """Small files take the way of huge ones."""
    monkeypatch.setattr(opening, "DECODED_AHEAD", 0)
    monkeypatch.setattr(header, "_LARGEST_DECODED_WHOLE", 0)
    monkeypatch.setattr(scrolling, "_PIXELS_AT_ONCE", 20_000)


@pytest.fixture
def predict(cli, model):
    return lambda task, source, *words: cli(task, "predict", "--weights", "w", "--source", source, "--out", "p", *words)


@pytest.fixture
def geotiff(tmp_path):
    def write(name, values, crs, transform, driver="GTiff", **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shape = *values.shape[::-1], 1
        with rasterio.open(tmp_path / name, "w", driver, *shape, crs, transform, values.dtype, **options) as raster:
            raster.write(values, 1)
        return tmp_path / name

    return write


@pytest.fixture
def table(tmp_path):
    def read(name):
        with (tmp_path / "p" / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return read
