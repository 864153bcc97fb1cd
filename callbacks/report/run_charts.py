"""The charts and tables of a run's report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from callbacks.report.charts import MOST_POINTS, SHARE, Axis, Chart, Series, line_chart
from callbacks.report.page import score_title
from datamodules.geometry.boxes import diameters
from lightning_modules.scoring.curves import Curve
from lightning_modules.scoring.evaluation import Evaluation

CHARTED_SCORES = "ap50", "ap", "f1", "pixel_f1", "pixel_iou", "crater_f1"
BREAKDOWNS = {"classes": "Class", "sizes": "Size", "groups": "Group"}
SIZE_TITLES = {"small": "under 32² px", "medium": "32² to 96² px", "large": "over 96² px"}
DIAMETER_STEPS = 0, 8, 12, 16, 24, 32, 48, 64, 128, np.inf


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Any]]
    bar: int | None
    """The column that is also drawn."""


def history_charts(history: list[dict[str, float]], monitor: str) -> list[Chart]:
    def series(title: str, column: str) -> Series:
        rows = [row for row in history if row.get(column) is not None]
        return Series(title, [row["step"] for row in rows], [row[column] for row in rows])

    columns = dict.fromkeys(column for row in history for column in row)
    losses = [series(name.removesuffix("_loss"), name) for name in columns if name.endswith("_loss")]
    scores = [name for name in dict.fromkeys([monitor, *CHARTED_SCORES]) if f"val_{name}" in columns]
    step = Axis("Step")
    charts = [
        line_chart("Training loss", [series("total", "loss"), *losses], step, Axis(log=True)),
        line_chart("Validation", [series(score_title(name), f"val_{name}") for name in scores], step, SHARE),
        line_chart("Learning rate", [series("", "lr")], step, Axis()),
    ]
    return [chart for chart in charts if any(points for _, points, _ in chart.lines)]


def threshold_charts(evaluation: Evaluation) -> list[Chart]:
    card, charts = evaluation.card, []
    if evaluation.objects is not None:
        charts += _curve_charts("Craters" if evaluation.pixels else "Objects", evaluation.objects, card.threshold)
    if evaluation.pixels is not None:
        charts += _curve_charts("Pixels", evaluation.pixels, card.mask_threshold)
    return charts


def _curve_charts(subject: str, curve: Curve, threshold: float) -> list[Chart]:
    rates, name = curve.rates_at(threshold), f"threshold {threshold:.3f}"
    # Most of a curve's points are faint findings that change nothing: keep those spread along its length.
    length = np.abs(np.diff([curve.recall, curve.precision, curve.thresholds], prepend=0)).sum(0).cumsum()
    kept = np.unique((length * MOST_POINTS / length.max(initial=1)).astype(int), return_index=True)[1]
    kept = kept[curve.claimed[kept] > 0]
    by_threshold = [Series(score_title(rate), curve.thresholds[kept], getattr(curve, rate)[kept]) for rate in rates]
    return [
        line_chart(
            f"{subject}: precision against recall",
            [Series("", curve.recall[kept], curve.precision[kept])],
            SHARE._replace(title="Recall"),
            SHARE._replace(title="Precision"),
            (
                f"{name}: precision {rates['precision']:.3f}, recall {rates['recall']:.3f}",
                rates["recall"],
                rates["precision"],
            ),
        ),
        line_chart(
            f"{subject}: by threshold",
            by_threshold,
            SHARE._replace(title="Threshold"),
            SHARE,
            (name, threshold, rates["f1"]),
        ),
    ]


def breakdown_tables(evaluation: Evaluation) -> list[Table]:
    tables = []
    for kind, title in BREAKDOWNS.items():
        if parts := evaluation.breakdown.get(kind):
            columns = list(next(iter(parts.values())))
            titles = SIZE_TITLES if kind == "sizes" else {}
            rows = [[titles.get(name, name), *map(scores.get, columns)] for name, scores in parts.items()]
            bar = next((place for place, name in enumerate(columns, 1) if name in CHARTED_SCORES), None)
            tables.append(Table(f"By {title.lower()}", [title, *map(score_title, columns)], rows, bar))
    return tables


def recall_by_diameter(evaluation: Evaluation) -> Table:
    outcomes, threshold = evaluation.outcomes, evaluation.card.threshold
    sizes = _labelled_diameters(evaluation)
    missed = np.concatenate([each.missed(threshold)[~each.truths.ignored] for each in outcomes])
    rows = [
        [f"{low}–{high} px" if high < np.inf else f"over {low} px", int(inside.sum()), float(1 - missed[inside].mean())]
        for low, high in pairwise(DIAMETER_STEPS)
        if (inside := (low <= sizes) & (sizes < high)).any()
    ]
    return Table("Recall by diameter", ["Diameter", "Labelled", "Recall"], rows, 2)


def size_frequency(evaluation: Evaluation) -> Chart:
    """The cumulative plot by which surfaces are dated."""

    def cumulative(name: str, sizes: Sequence[float] | np.ndarray) -> Series:
        steps, counts = np.unique(np.round(sizes, 1), return_counts=True)
        return Series(name, steps, counts[::-1].cumsum()[::-1])

    found = np.concatenate([each.found.above(evaluation.card.threshold).boxes for each in evaluation.outcomes])
    series = [cumulative("labelled", _labelled_diameters(evaluation)), cumulative("found", diameters(found))]
    return line_chart(
        "Size–frequency", series, Axis("Diameter, px", log=True), Axis("Craters at least this wide", log=True)
    )


def _labelled_diameters(evaluation: Evaluation) -> np.ndarray:
    return np.concatenate([diameters(each.truths.boxes[~each.truths.ignored]) for each in evaluation.outcomes])
