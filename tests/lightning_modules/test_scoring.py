from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from datamodules.batches import Objects, Sample
from datamodules.card import Card
from datamodules.geometry.found import Found
from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule
from datamodules.sources.record import IGNORE, Record
from lightning_modules.scoring import average_precision
from lightning_modules.scoring.evaluation import evaluate, with_chosen_thresholds
from lightning_modules.scoring.matching import judge

CARD = Card("bridge", ["a", "b", "c"], PixelRule(3), Framing(256, 256), 0.55)


def outcome(truths, boxes, scores, *, true_labels=0, labels=0, ignored=False, name="a.jpg", mask=None, levels=None):
    truths, boxes = (np.reshape(each, (-1, 4)).astype(np.float32) for each in (truths, boxes))
    objects = Objects(truths, np.resize(true_labels, len(truths)), np.resize(ignored, len(truths)))
    height, width = (256, 256) if mask is None else mask.shape
    sample = Sample(Record(Path(name), name, width, height), np.zeros((height, width, 1), np.uint8), objects, mask=mask)
    return judge(sample, Found(boxes, np.array(scores, np.float32), np.resize(labels, len(boxes)), levels))


def squares(count, side=8):
    return [(10 * (n % 20), 10 * (n // 20), 10 * (n % 20) + side, 10 * (n // 20) + side) for n in range(count)]


@pytest.mark.parametrize("seed", range(4))
def test_average_precision_is_pycocotools(seed):
    random, outcomes, truths, findings = np.random.default_rng(seed), [], [], []

    def coco(image, box, label):
        return {"image_id": image, "category_id": int(label), "bbox": [*box[:2], *box[2:] - box[:2]]}

    for image in range(8):
        corners = random.uniform(0, 130, (image, 2))
        boxes, labels = (
            np.hstack([corners, corners + random.uniform(15, 125, (image, 2))]),
            random.integers(3, size=image),
        )
        ignored, picks = random.random(image) < 0.15, random.integers(image or 1, size=2 * image)
        found, scores = boxes[picks] + random.normal(0, 3, (2 * image, 4)), np.sort(random.random(2 * image))[::-1]
        outcomes.append(outcome(boxes, found, scores, true_labels=labels, labels=labels[picks], ignored=ignored))
        for box, label, crowd in zip(boxes, labels, ignored, strict=True):
            truths.append(
                coco(image, box, label)
                | {"iscrowd": int(crowd), "id": len(truths) + 1, "area": np.prod(box[2:] - box[:2])}
            )
        findings += [
            coco(image, *row[:2]) | {"score": row[2]} for row in zip(found, labels[picks], scores, strict=True)
        ]
    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(8)],
        "annotations": truths,
        "categories": [{"id": n} for n in range(3)],
    }
    reference.createIndex()
    expected = COCOeval(reference, reference.loadRes(findings), "bbox")
    expected.evaluate(), expected.accumulate(), expected.summarize()

    ours = evaluate(CARD, outcomes)
    assert [ours.scores[name] for name in ("ap", "ap50", "ap75")] == pytest.approx(expected.stats[:3], abs=1e-4)
    assert ours.breakdown["sizes"]["medium"]["ap"] == pytest.approx(expected.stats[4], abs=1e-4)
    assert ours.breakdown["classes"]["b"]["ap"] == pytest.approx(
        expected.eval["precision"][:, :, 1, 0, 2].mean(), abs=1e-4
    )


def test_400_perfect_boxes_score_one():
    scores = evaluate(CARD, [outcome(squares(400), squares(400), np.linspace(0.9, 0.6, 400))]).scores
    assert (scores["ap"], scores["recall"]) == (1, 1)


def test_nothing_found_scores_zero():
    assert set(evaluate(CARD, [outcome(squares(2), [], [])]).scores.values()) == {0}


def test_thresholds_by_hand():
    # By falling score: right, right, wrong, wrong, wrong, right. F1 peaks at 4/6, after the second.
    boxes = [squares(9)[index] for index in (0, 1, 6, 7, 8, 2)]
    outcomes = [outcome(squares(4), boxes, [0.9, 0.7, 0.5, 0.4, 0.3, 0.2])]
    best = with_chosen_thresholds(CARD, outcomes, None)
    scores = evaluate(best, outcomes).scores
    assert best.threshold == pytest.approx(0.6)
    assert [scores[name] for name in ("precision", "recall", "f1", "ada")] == pytest.approx([1, 0.5, 2 / 3, 0.8])
    for recall, threshold, reached in (0.25, 0.9, 0.25), (0.6, 0.2, 0.75), (1.0, 0.2, 0.75):
        card = with_chosen_thresholds(CARD, outcomes, recall)
        assert (
            card.threshold == pytest.approx(threshold, abs=2e-4)
            and evaluate(card, outcomes).scores["recall"] == reached
        )


@pytest.mark.parametrize("found", [1, 2])
def test_a_difficult_object_is_neither_a_miss_nor_a_false_alarm(found):
    scores = evaluate(CARD, [outcome(squares(2), squares(found), [0.9, 0.8][:found], ignored=[False, True])]).scores
    assert (scores["precision"], scores["recall"], scores["ap"]) == (1, 1, 1)


def test_groups_are_scored_apart():
    outcomes = [
        outcome(squares(1), squares(1), [0.9], name="clear"),
        outcome(squares(2), squares(1), [0.7], name="cloud"),
    ]
    groups = evaluate(CARD, outcomes, groups={"clouded": {"cloud"}, "elsewhere": {"other"}}).breakdown["groups"]
    assert list(groups) == ["clouded"] and (groups["clouded"]["recall"], groups["clouded"]["ada"]) == pytest.approx(
        (0.5, 0.7)
    )


@pytest.mark.parametrize(
    ("x", "radius", "matches"),
    [(50, 10, True), (54.9, 10, True), (55.1, 10, False), (50, 14.9, True), (50, 15.1, False), (50, 6.6, False)],
)
def test_craters_match_within_half_a_radius_and_a_factor_of_one_and_a_half(x, radius, matches):
    result = outcome(
        [40, 40, 60, 60], [x - radius, 50 - radius, x + radius, 50 + radius], [0.9], mask=np.zeros((99, 99), np.uint8)
    )
    assert result.verdicts.tolist() == [int(matches)]


def test_pixel_scores_are_summed_over_the_set_without_ignored_pixels():
    masks = np.array([[[1, 1, 1, 0]], [[1, 0, 0, IGNORE]]], np.uint8)
    levels = np.array([[[200, 200, 100, 0]], [[200, 150, 0, 255]]], np.uint8)
    outcomes = [outcome([], [], [], mask=mask, levels=level) for mask, level in zip(masks, levels, strict=True)]
    scores = evaluate(replace(CARD, mask_threshold=0.5), outcomes, finds_objects=False).scores
    expected = {"accuracy": 5 / 7, "precision": 3 / 4, "recall": 3 / 4, "f1": 3 / 4, "iou": 3 / 5}
    assert scores == pytest.approx({f"pixel_{name}": value for name, value in expected.items()})
    assert evaluate(with_chosen_thresholds(CARD, outcomes, None), outcomes, False).scores["pixel_f1"] == pytest.approx(
        8 / 9
    )


def test_a_flood_of_faint_findings_is_left_out_of_average_precision(monkeypatch):
    monkeypatch.setattr(average_precision, "MOST_FINDINGS", 0)
    far, two = [(200, 200, 210, 210)], squares(2)

    def ap50(strays):
        found = outcome(two, [two[0], *far * strays, two[1]], np.linspace(0.9, 0.1, strays + 2))
        return evaluate(CARD, [found]).scores["ap50"]

    assert ap50(38) == pytest.approx((51 + 50 * 2 / 40) / 101)
    assert ap50(39) == pytest.approx(51 / 101)
