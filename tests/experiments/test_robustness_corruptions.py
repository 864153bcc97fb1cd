"""The corruptions that `robustness` applies."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from datamodules.augment.corruptions import CORRUPTIONS, corrupt, turned
from datamodules.batches import Objects, Sample
from datamodules.geometry.found import Found
from datamodules.sources.record import IGNORE, Record
from lightning_modules.scoring.matching import judge


def scene(box=(10, 20, 70, 44), channels=3, craters=False):
    """A bright ellipse on grey, in a picture half the size of its source."""
    left, top, right, bottom = box
    y, x = np.mgrid[:80, :120] + 0.5
    inside = ((2 * x - left - right) / (right - left)) ** 2 + ((2 * y - top - bottom) / (bottom - top)) ** 2 <= 1
    pixels = np.where(inside, 200, 60).astype(np.uint8)[..., None].repeat(channels, 2)
    objects = Objects(np.float32([box]), np.zeros(1, np.int64), np.zeros(1, bool))
    return Sample(Record(Path("a"), "a", 240, 160), pixels, objects, mask=inside.astype(np.uint8) if craters else None)


def extent(area):
    rows, columns = np.nonzero(area)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("name", sorted(set(CORRUPTIONS) - {"rotation"}))
def test_damage_grows_with_strength_and_repeats_with_the_seed(name, channels):
    sample, state = scene(channels=channels), torch.get_rng_state()
    weak, strong, again = (corrupt(sample, name, strength).pixels.astype(int) for strength in (0.25, 1, 1))
    assert np.array_equal(sample.pixels, scene(channels=channels).pixels)
    assert 0 < np.abs(weak - sample.pixels).mean() < np.abs(strong - sample.pixels).mean()
    assert np.array_equal(strong, again) and torch.equal(state, torch.get_rng_state())
    if name not in ("blur", "darkness"):
        assert not np.array_equal(strong, corrupt(sample, name, 1, seed=1).pixels)
        assert not np.array_equal(
            strong, corrupt(replace(sample, record=replace(sample.record, name="b")), name, 1).pixels
        )


def test_amounts_are_those_that_are_described():
    sample = scene(box=(20, 10, 80, 70))
    flat = replace(sample, pixels=np.full_like(sample.pixels, 128))
    assert CORRUPTIONS["noise"].describe(0.5) == "sigma 24 of 255"
    assert corrupt(flat, "noise", 0.5).pixels.std() == pytest.approx(24, rel=0.03)
    assert CORRUPTIONS["erasing"].describe(0.5) == "20% of each object"
    erased = (corrupt(flat, "erasing", 0.5).pixels != 128).any(2)
    assert erased.sum() == erased[10:70, 20:80].sum() == pytest.approx(0.2 * 3600, rel=0.1)


def test_a_quarter_turn_is_exact():
    sample = turned(scene(), 90)
    assert np.array_equal(sample.pixels, np.rot90(scene().pixels, -1))
    assert sample.source_size == (160, 240) and sample.valid.all()


@pytest.mark.parametrize("degrees", [-40, 10, 25])
def test_a_turned_box_still_fits_its_object_and_all_stays_in_view(degrees):
    sample = turned(scene(), degrees)
    assert sample.objects.boxes[0] == pytest.approx(extent(sample.pixels[..., 0] > 130), abs=1)
    assert sample.valid.sum() == pytest.approx(80 * 120, rel=0.005)
    assert np.divide(sample.source_size, sample.size) == pytest.approx(2)


def test_a_turned_mask_follows_and_the_new_corners_are_not_counted():
    sample = turned(scene(box=(10, 20, 40, 50), craters=True), 30)
    assert sample.objects.boxes[0] == pytest.approx(extent(sample.mask == 1), abs=1)
    assert ((sample.mask == 1) != (sample.pixels[..., 0] > 130)).sum() < 20
    assert sample.mask[0, 0] == IGNORE
    counted = judge(sample, Found(mask=np.zeros_like(sample.mask))).pixel_counts.sum()
    assert counted == pytest.approx(80 * 120, rel=0.005)


def test_a_crater_centred_off_its_tile_does_not_become_a_miss():
    assert not len(judge(turned(scene(box=(40, -20, 70, 10), craters=True), 30), Found()).truths.boxes)
