import colorsys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import torch

from datamodules.augment.layout import Layout, place_objects
from datamodules.augment.light import RandomColour
from datamodules.augment.occlusion import RandomBars, RandomErasing, with_objects
from datamodules.augment.options import Augment
from datamodules.augment.pipeline import Augmenter
from datamodules.batches import Objects, Sample, Stack
from datamodules.errors import InputError
from datamodules.geometry.framing import Framing
from datamodules.sources.record import Record

STILL = Augment(**{f.name: 0.0 for f in fields(Augment) if f.name.endswith("_p")}, crop=1.0, last_crop=1.0, shift=0.0)
MOVING = replace(
    STILL,
    mosaic_p=0.7,
    focus_p=0.5,
    zoom_p=1.0,
    stretch=0.3,
    shift=0.2,
    flip_p=0.5,
    vertical_flip_p=0.5,
    transpose_p=0.5,
)
EFFECTS = "brightness_p", "colour_p", "blur_p", "noise_p", "occlusion_p", "erasing_p", "cloud_p"


def sample(box, size=(128, 128), channels=3, ellipse=False, masked=False, ignored=False):
    """A white object on black."""
    y, x = np.mgrid[: size[1], : size[0]] + 0.5
    across, down = ((axis - (box[i] + box[i + 2]) / 2) / (box[i + 2] - box[i]) * 2 for i, axis in enumerate((x, y)))
    inside = np.hypot(across, down) < 1 if ellipse else np.maximum(abs(across), abs(down)) < 1
    objects = Objects(np.array([box], np.float32), np.array([2]), np.array([ignored]))
    pixels = (255 * inside[..., None].repeat(channels, 2)).astype(np.uint8)
    return Sample(
        Record(Path("a.jpg"), "a.jpg", *size), pixels, objects, mask=inside.astype(np.uint8) if masked else None
    )


def augmented(samples, augment, seed=0, progress=0.0, whole=False):
    torch.manual_seed(seed)
    return Augmenter(augment, Framing(128, 128, whole))(Stack(samples), progress)


def test_with_everything_off_a_picture_and_its_labels_are_unchanged():
    one = sample((0, 10, 30, 128))
    batch = augmented([one, sample((5, 5, 9, 9), ignored=True)], STILL)
    np.testing.assert_allclose(batch.images[0].permute(1, 2, 0), one.pixels, atol=0.02)
    assert batch.boxes.tolist() == [[[0, 10, 30, 128]], [[5, 5, 9, 9]]]
    assert (batch.labels.tolist(), batch.present.tolist(), batch.ignored.tolist()) == (
        [[2], [2]],
        [[True], [False]],
        [[False], [True]],
    )


def test_a_flip_is_exact_at_the_edge():
    batch = augmented([sample((0, 10, 30, 50))], replace(STILL, flip_p=1.0))
    assert batch.boxes.tolist() == [[[98, 10, 128, 50]]]
    assert (batch.images[0, 0, 20] > 254).nonzero().ravel().tolist() == list(range(98, 128))


@pytest.mark.parametrize("layout", ["crops", "corners"])
@pytest.mark.parametrize("seed", range(10))
def test_boxes_follow_their_pixels(seed, layout):
    random = np.random.default_rng(seed)
    corners = random.integers(0, 50, (6, 2))
    samples = [sample((*corner, *corner + 30), size=(128, int(random.integers(80, 129)))) for corner in corners]
    batch = augmented(samples, replace(MOVING, mosaic_layout=layout), seed)
    assert batch.present.any()
    for image, boxes, shown in zip(batch.images[:, 0], batch.boxes, batch.present | batch.ignored, strict=True):
        unexplained = image > 200
        for left, top, right, bottom in boxes[shown].round().int().tolist():
            assert (image[top + 1 : bottom - 1, left + 1 : right - 1] > 200).all()
            unexplained[max(top - 1, 0) : bottom + 1, max(left - 1, 0) : right + 1] = False
        assert unexplained.sum() < 2 * 0.1 * 42**2  # slivers too small to keep


@pytest.mark.parametrize("seed", range(10))
def test_a_turned_ellipse_keeps_a_tight_box(seed):
    batch = augmented([sample((34, 52, 94, 76), ellipse=True)], replace(STILL, rotate_p=1.0), seed)
    rows, columns = (batch.images[0, 0] > 160).nonzero().T
    np.testing.assert_allclose(
        batch.boxes[0, 0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=1.5
    )


@pytest.mark.parametrize("seed", range(10))
def test_masks_follow_their_pixels_and_padding_has_no_label(seed):
    samples = [
        sample((20 + 9 * row, 30, 70 + 9 * row, 80), (128, 100), 1, ellipse=True, masked=True) for row in range(4)
    ]
    batch = augmented(samples, replace(MOVING, rotate_p=0.5), seed, whole=True)
    grey, crater = batch.images[:, 0], batch.masks.bool()
    assert crater[grey > 250].all() and not crater[grey < 5].any()
    assert batch.valid[(grey > 250) | (grey < 5)].all()
    padding = (grey - 114).abs() < 0.01  # and by chance a pixel or two on an ellipse's rim
    assert padding.any() and batch.valid[padding].sum() < 5 and not crater[~batch.valid].any()


def test_a_crater_over_the_edge_keeps_its_whole_outline_while_its_centre_shows():
    samples = [sample(box, channels=1, ellipse=True, masked=True) for box in [(-10, 20, 30, 60), (-30, 20, 10, 60)]]
    batch = augmented(samples, STILL, whole=True)
    assert batch.present.tolist() == [[True], [False]] and batch.boxes[0].tolist() == [[-10, 20, 30, 60]]


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_changes_the_picture_alone(effect, channels):
    samples = [sample((30, 30, 90, 90), channels=channels, masked=True) for _ in range(3)]
    for each in samples:
        each.pixels = (each.pixels * np.linspace(0.4, 0.8, channels)).astype(np.uint8)
    plain, changed = augmented(samples, STILL), augmented(samples, replace(STILL, **{effect: 1.0}))
    assert ((changed.images - plain.images).abs().max() > 1) == (effect != "colour_p" or channels == 3)
    assert 0 <= changed.images.min() <= changed.images.max() <= 255
    for name in "boxes", "present", "masks", "valid":
        assert torch.equal(getattr(changed, name), getattr(plain, name))


def test_an_effect_meets_its_share_of_the_pictures():
    samples = [sample((30, 30, 90, 90), channels=1)] * 400
    changed = (augmented(samples, replace(STILL, erasing_p=0.25)).images - augmented(samples, STILL).images).abs() > 1
    assert 70 <= changed.flatten(1).any(1).sum() <= 130


def test_turns_end_on_schedule_and_mirroring_goes_on():
    augment = replace(STILL, flip_p=1.0, vertical_flip_p=1.0, transpose_p=1.0, turn_until=0.85)
    boxes = [augmented([sample((0, 10, 30, 50))], augment, progress=at).boxes.tolist() for at in (0.84, 0.86)]
    assert boxes == [[[[78, 98, 118, 128]]], [[[98, 10, 128, 50]]]]


def test_mosaic_ends_on_schedule():
    samples, augment = [sample((50, 50, 70, 70))] * 8, replace(STILL, mosaic_p=1.0, focus_p=1.0, mosaic_until=0.8)
    assert augmented(samples, augment, progress=0.79).present.sum() > 20
    assert augmented(samples, augment, progress=0.81).present.sum() == 8


@pytest.mark.parametrize(("form", "frame_area"), [("image", 100 * 100), ("object", 60 * 40)])
def test_erasing_draws_the_published_areas_and_aspects(form, frame_area):
    torch.manual_seed(0)
    boxes, present = torch.tensor([[[20.0, 30, 80, 70]]]).expand(300, -1, -1), torch.ones(300, 1, dtype=torch.bool)
    erased = (
        with_objects(RandomErasing(form, (0.02, 0.2), 0.3), torch.zeros(300, 1, 100, 100), boxes, present)[:, 0] > 0
    )
    heights, widths = erased.any(2).sum(1), erased.any(1).sum(1)
    assert torch.equal(erased.sum((1, 2)), heights * widths)
    shares = heights * widths / frame_area
    assert 0.014 < shares.min() < 0.03 and 0.17 < shares.max() < 0.22
    assert 0.25 < (heights / widths).min() < 0.5 and 2.8 < (heights / widths).max() < 4.4
    assert (erased.sum() == erased[:, 30:70, 20:80].sum()) == (form == "object")


def test_bars_cross_the_object():
    torch.manual_seed(0)
    boxes, present = (
        torch.tensor([[[0.0, 0, 0, 0], [70, 10, 90, 30]]]).expand(50, -1, -1),
        torch.tensor([[False, True]] * 50),
    )
    barred = with_objects(RandomBars(1, (0.2, 0.2)), torch.zeros(50, 1, 100, 100), boxes, present) > 0
    hidden = barred[..., 10:30, 70:90].float().mean((1, 2, 3))
    assert hidden.min() > 0.08 and hidden.max() < 0.3


def test_a_probability_above_one_is_refused():
    with pytest.raises(InputError, match=r"augment\.blur_p is 30"):
        Augment(blur_p=30)


def test_colour_keeps_grey_and_turns_hue_within_its_range():
    torch.manual_seed(0)
    pictures = torch.tensor([[180.0, 90], [60, 90], [60, 90]]).view(1, 3, 1, 2).expand(100, -1, -1, -1)
    changed = RandomColour(hue=0.1, saturation=0.0)(pictures)[:, :, 0]
    torch.testing.assert_close(changed[..., 1], torch.full((100, 3), 90.0))
    turns = [abs((colorsys.rgb_to_hsv(*red)[0] + 0.5) % 1 - 0.5) for red in changed[..., 0].tolist()]
    assert 0.09 < max(turns) < 0.105


@pytest.mark.parametrize(
    ("box", "learnt"),
    [
        ((96, 0, 136, 40), True),  # 80% shows
        ((100, 0, 140, 40), False),  # 70%
        ((0, 0, 200, 40), True),  # 64%, which is all that 128 px can hold
        ((40, 0, 240, 40), False),  # 44%, under three quarters of that
        ((0, 0, 256, 256), False),  # 25%: a patch of an object's inside is no object
    ],
)
def test_how_much_of_a_cut_box_must_show(box, learnt):
    layout = Layout(
        128, np.array([[128, 128]]), np.zeros((1, 4), int), np.tile(np.eye(2), (1, 4, 1, 1)), np.zeros((1, 4, 2))
    )
    objects = Objects(np.array([box], np.float32), np.array([0]), np.array([False]))
    (placed,) = place_objects(layout, np.array([[256, 256]]), [objects], False, Augment(least_of_possible=0.75))
    assert placed.ignored.tolist() == [not learnt]
