"""The page base, and the mistakes that a report lists."""

import base64
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from callbacks.report.charts import BOTTOM, LEFT, RIGHT, SHARE, TOP, Axis, Series, line_chart
from callbacks.report.mistakes import find_mistakes
from callbacks.report.run_charts import recall_by_diameter, size_frequency
from callbacks.report.run_shots import varied
from callbacks.report.shots import Mark, Tint, shoot
from datamodules.batches import Objects, Sample
from datamodules.card import Card
from datamodules.geometry.found import Found
from datamodules.geometry.framing import Framing
from datamodules.sources.images import PixelRule
from datamodules.sources.record import Record
from lightning_modules.scoring.evaluation import evaluate
from lightning_modules.scoring.matching import judge

CARD = Card("bridge", ["bridge", "ship"], PixelRule(3), Framing(64, 64), 0.5, threshold=0.5)


def decoded(shot):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(shot.uri.partition(",")[2])))).astype(int)


def outcome(labels, findings, mask=None):
    """Labels are (x, side, class); findings, (x, side, class, score), by falling score."""

    def boxes(rows):
        return np.array([[x, 0, x + side, side] for x, side, *_ in rows], np.float32).reshape(-1, 4)

    objects = Objects(boxes(labels), np.array([row[2] for row in labels], int), np.zeros(len(labels), bool))
    sample = Sample(Record(Path("a"), "a", 900, 60), np.zeros((60, 900, 1), np.uint8), objects, mask=mask)
    scores, classes = np.array([row[3] for row in findings]), np.array([row[2] for row in findings], int)
    return judge(sample, Found(boxes(findings), scores, classes, mask))


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize("left", [0, 120, 280])
def test_a_close_up_outlines_its_object_though_the_picture_was_shrunk(channels, left):
    pixels = np.zeros((200, 300, channels), np.uint8)
    pixels[50:80, left : left + 20] = 255
    box = 4 * np.array([left, 50, left + 20, 80.0])
    shot = shoot(pixels, (1200, 800), [Mark(box), Mark([600, 760, 620, 790])], around=box)
    [(inset, _)] = shot.marks
    bright = decoded(shot)[..., 0] > 128
    rows, columns = np.nonzero(bright)
    height, width = bright.shape
    gaps = rows.min() / height, 1 - (columns.max() + 1) / width, 1 - (rows.max() + 1) / height, columns.min() / width
    assert [float(side[:-1]) / 100 for side in inset.split()] == pytest.approx(gaps, abs=0.001)
    assert bright.mean() > 0.1


def test_a_tint_colours_its_area_at_any_resolution():
    area = np.zeros((400, 800), bool)
    area[:200, 400:] = True
    red = decoded(shoot(np.zeros((100, 200, 1), np.uint8), tints=[Tint(area, (255, 0, 0), 200)]))[..., 0]
    assert red[5:45, 105:].min() > 150
    assert red[55:].max() < 30 and red[:, :95].max() < 30


def test_a_chart_places_points_and_skips_those_it_cannot_show():
    series = Series("a", [1, 10, 100, 0, 5], [0, 0.5, 1, 0.3, np.nan])
    chart = line_chart("", [series], Axis(log=True), SHARE, ("mark", 10, 0.5))
    first, middle, last = chart.lines[0][1]
    assert middle == chart.marked[1:] == ((LEFT + RIGHT) / 2, (TOP + BOTTOM) / 2)
    assert (first[1], last[1]) == (BOTTOM, TOP)
    assert (middle[0], "10") in chart.x_ticks


def test_each_kind_of_doubtful_label_is_told_apart():
    labels = [(0, 40, 0), (100, 40, 0), (200, 40, 0), (300, 40, 0), (400, 40, 0)]
    findings = [
        (0, 40, 0, 0.99),  # right
        (500, 40, 0, 0.95),  # nothing is labelled there
        (100, 40, 1, 0.9),  # another class
        (220, 40, 0, 0.8),  # IoU 1/3
        (10, 40, 0, 0.7),  # a duplicate, which says nothing of the label
        (300, 40, 0, 0.3),  # under the threshold
        (600, 40, 0, 0.2),
    ]
    mistakes = find_mistakes([outcome([], []), outcome(labels, findings)], CARD)
    assert {kind: [case.box[0] for case in cases] for kind, cases in vars(mistakes).items()} == {
        "misses": [100, 200, 400, 300],
        "false_alarms": [500, 100, 220, 10],
        "unlabelled": [500],
        "other_class": [100],
        "loose": [220],
        "unseen": [400],
    }
    assert {case.image for case in mistakes.misses} == {1}


def test_one_crowded_image_does_not_hide_the_others():
    crowded = outcome([], [(0, 40, 0, 0.99), (100, 40, 0, 0.98), (200, 40, 0, 0.97)])
    alarms = find_mistakes([outcome([], [(300, 40, 0, 0.6)]), crowded], CARD).false_alarms
    assert [case.box[0] for case in varied(alarms)] == [0, 300, 100, 200]


def test_craters_are_counted_by_diameter():
    labels, findings = [(0, 10, 0), (100, 10, 0), (200, 40, 0)], [(0, 10, 0, 0.9), (200, 40, 0, 0.8), (100, 10, 0, 0.1)]
    evaluation = evaluate(CARD, [outcome(labels, findings, np.zeros((60, 900), np.uint8))])
    assert recall_by_diameter(evaluation).rows == [["8–12 px", 2, 0.5], ["32–48 px", 1, 1.0]]
    chart = size_frequency(evaluation)
    counts = dict(chart.y_ticks)
    assert [[counts[y] for _, y in points] for _, points, _ in chart.lines] == [["3", "1"], ["2", "1"]]


def test_the_page_base_and_the_gallery_need_no_torch():
    script = "import sys, experiments.inference.gallery; assert not {'torch', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
