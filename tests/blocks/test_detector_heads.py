"""Assignment, decoding and loss, against numbers worked out on paper."""

import math

import pytest
import torch

from blocks.detection.heads.centres import CentreHead
from blocks.detection.heads.darknet import Yolov3Head, Yolov4Head
from blocks.detection.heads.labels import may_be_background
from blocks.detection.heads.points import PointHead
from blocks.detection.heads.yolov5 import Yolov5Head
from blocks.detection.parts import Pyramid
from blocks.network import Targets

LN2 = math.log(2)


def pyramid(*strides: int) -> Pyramid:
    source = Pyramid()
    source.channels, source.strides = [4] * len(strides), list(strides)
    return source


THREE_LEVELS = pyramid(8, 16, 32)


def box(x: float, y: float, width: float, height: float) -> list[float]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def one_box(corners: list[float], images: int = 1, present: bool = True, label: int = 0) -> Targets:
    flags = torch.full((images, 1), present)
    return Targets(torch.tensor([[corners]] * images).float(), torch.full((images, 1), label), flags, flags & False)


def zero_logits(classes: int = 1, images: int = 1) -> list[torch.Tensor]:
    """For an image 96 wide and 64 high: 288, 72 and 18 slots."""
    return [torch.zeros(images, 64 // stride, 96 // stride, 3, 5 + classes) for stride in (8, 16, 32)]


def assigned(corners: list[float], level: int) -> set[tuple[int, int, int]]:
    """Column, row and anchor of each slot that YOLOv5 gives the box."""
    shape = zero_logits()[level].shape[1:3]
    cells, positive = Yolov5Head(THREE_LEVELS, 1).assign(one_box(corners), shape, level)
    return {(*cells[0, 0, cell].long().tolist(), anchor) for cell, anchor in positive[0, 0].nonzero().tolist()}


def test_yolov5_assigns_three_cells_and_anchors_within_a_factor_of_four():
    # The centre is at (2.25, 3.75) cells of 8. 40 px is exactly four times the first anchor's width: not within.
    corners = box(18, 30, 40, 20)
    assert assigned(corners, 0) == {(*cell, anchor) for cell in [(2, 3), (1, 3), (2, 4)] for anchor in (1, 2)}
    assert assigned(corners, 1) == {(*cell, anchor) for cell in [(1, 1), (0, 1), (1, 2)] for anchor in (0, 1)}
    assert assigned(corners, 2) == set()


def test_yolov5_assigns_no_neighbour_off_the_grid():
    assert assigned(box(2, 62, 3, 4), 0) == {(0, 7, 0)}
    assert assigned(box(94, 10, 3, 4), 0) == {(11, 1, 0), (11, 0, 0)}


def test_yolov5_decodes():
    raw = zero_logits(classes=2)
    three = math.log(3)  # σ = 0.75
    raw[1][0, 2, 4, 1] = torch.tensor([three, -three, three, -three, three, 0, -three])
    boxes, scores = Yolov5Head(THREE_LEVELS, 2).decode(raw)
    slot = 288 + (2 * 6 + 4) * 3 + 1
    assert boxes[0, slot].tolist() == pytest.approx(box(5 * 16, 2 * 16, 2.25 * 62, 0.25 * 45), abs=1e-3)
    assert scores[0, slot].tolist() == pytest.approx([0.75 * 0.5, 0.75 * 0.25])


def test_one_class_is_scored_by_objectness_alone():
    assert Yolov5Head(THREE_LEVELS, 1).decode(zero_logits())[1].unique().tolist() == [0.5]


def test_yolov5_starts_at_its_priors():
    raw = Yolov5Head(THREE_LEVELS, 3)([torch.zeros(1, 4, 1, 1)] * 3)
    for slots, cells in zip(raw, (6400, 1600, 400), strict=True):
        priors = torch.tensor([0, 0, 0, 0, math.log(8 / cells), *[math.log(0.3)] * 3]).expand(1, 1, 1, 3, 8)
        torch.testing.assert_close(slots, priors, atol=0.501, rtol=0)  # torch's own biases lie within ±0.5 here.


def test_yolov5_loss():
    # Only the 10×13 anchor of the middle of one cell suits the box. It has the box's centre and shape, so CIoU is IoU.
    targets, raw = one_box(box(20, 28, 3, 3.9), images=2, label=1), zero_logits(classes=2, images=2)
    raw[0][:, 3, 2, 0, 4] = 1.0
    losses = Yolov5Head(THREE_LEVELS, 2, image_size=320).loss(raw, targets)
    iou = 0.09
    finest = (287 * LN2 + math.log(1 + math.e) - iou) / 288
    assert losses["box"].item() == pytest.approx(2 * 0.05 * (1 - iou))
    assert losses["objectness"].item() == pytest.approx(2 * 0.25 * (4 * finest + 1.4 * LN2), rel=1e-5)
    assert losses["class"].item() == pytest.approx(2 * 0.5 * 2 / 80 * LN2)


@pytest.mark.parametrize(("tight", "misfit"), [(False, 7 * 0.75), (True, 5 * (0.75 + 1 - 0.25**3))])
def test_the_default_heads_loss(tight, misfit):
    # Only the middle of one cell lies in the box. It reaches 2.5 px each way: a quarter of the box, in its shape.
    raw = torch.zeros(1, 5, 4, 4)
    raw[:, :4] = math.log(math.expm1(2.5 / 16))
    raw[0, 4, 1, 2] = 1.0
    losses = PointHead(pyramid(8), 1, tight).loss([raw], one_box(box(20, 12, 10, 10)))
    assert losses["box"].item() == pytest.approx(0.25 * misfit)
    assert losses["class"].item() == pytest.approx(15 * LN2 + math.log(1 + math.e) - 0.25)


def test_yolov4_decodes():
    raw = zero_logits()
    raw[0][0, 1, 2, 2, :4] = torch.tensor([math.log(3), 0, LN2, -LN2])
    boxes, _ = Yolov4Head(THREE_LEVELS, 1).decode(raw)
    assert boxes[0, (12 + 2) * 3 + 2].tolist() == pytest.approx(box((2 + 1.2 * 0.75 - 0.1) * 8, 12, 80, 14), abs=1e-3)


@pytest.mark.parametrize(
    ("head", "size", "anchors"),
    [
        (Yolov4Head, (40, 28), [1, 2, 3, 4]),  # Shape IoUs 0.17, 0.42, 1, 0.36, 0.27, 0.11...
        (Yolov4Head, (2, 2), [0]),
        (Yolov3Head, (40, 28), [2]),
    ],
)
def test_darknet_chooses_anchors_by_shape(head, size, anchors):
    chosen = head(THREE_LEVELS, 1).assign(one_box(box(30, 30, *size)))
    assert chosen.flatten().nonzero().flatten().tolist() == anchors


def test_darknet_loss_is_summed_in_an_image_and_averaged_over_the_batch():
    losses = Yolov4Head(THREE_LEVELS, 1).loss(zero_logits(images=2), one_box(box(20, 28, 6, 8), images=2))
    expected = {"box": 0.07 * (1 - 0.25), "objectness": 378 * LN2, "class": LN2}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("class_logit", "slots"), [(0.0, 377), (-2.0, 378)])
def test_darknet_excuses_a_slot_that_found_the_box_and_names_a_class(class_logit, slots):
    raw = zero_logits()
    raw[0][0, 3, 2, 1] = torch.tensor([0, 0, math.log(6 / 19), math.log(8 / 36), 0, class_logit])
    objectness = Yolov4Head(THREE_LEVELS, 1).loss(raw, one_box(box(20, 28, 6, 8)))["objectness"]
    assert objectness.item() == pytest.approx(slots * LN2, rel=1e-5)


def test_centres_decode_only_peaks():
    logits, offsets, sizes = torch.zeros(1, 1, 2, 3), torch.full((1, 2, 2, 3), 0.25), torch.ones(1, 2, 2, 3)
    logits[0, 0, 1, 1], sizes[0, 0] = math.log(3), 5
    boxes, scores = CentreHead(pyramid(4), 1).decode([logits, offsets, sizes])
    assert scores.flatten().tolist() == pytest.approx([0, 0, 0, 0, 0.75, 0])
    assert boxes[0, 4].tolist() == box(5, 5, 20, 4)


def test_centre_loss():
    raw = [torch.zeros(1, channels, 1, 2) for channels in (1, 2, 2)]
    losses = CentreHead(pyramid(4), 1).loss(raw, one_box(box(1, 2, 40, 8)))
    neighbour = math.exp(-0.5 / (0.09 * 10 + 1 / 6) ** 2)
    expected = {"centre": 0.25 * LN2 * (1 + (1 - neighbour) ** 4), "offset": 0.375, "size": 0.1 * 6}
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(expected)


def test_background_leaves_out_ignored_boxes_and_missing_pixels():
    targets = one_box([9, 0, 23, 8], present=False)
    targets.ignored, targets.valid = torch.tensor([[True]]), torch.ones(1, 16, 32, dtype=torch.bool)
    targets.valid[:, 8:, 26:] = False
    assert may_be_background(targets, (2, 4), 8).int().tolist() == [[[1, 0, 0, 1], [1, 1, 1, 0]]]
