"""The page that `robustness` writes: a table, a curve for each corruption, and examples."""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from blocks.runner import run_network
from callbacks.report.charts import SHARE, Axis, Chart, Series, line_chart
from callbacks.report.marks import mask_tints, outcome_marks
from callbacks.report.page import score_title, write_page
from callbacks.report.shots import Shot, shoot
from datamodules.geometry.scanning import scan
from experiments.commands.robustness_scoring import CLEAN, Bench, Row, setting
from lightning_modules.scoring.matching import judge

EXAMPLE_SIDE = 416


def comparison(rows: list[Row], score: str) -> tuple[list[str], list[list[Any]]]:
    """A header and lines, with a column for each model. The last line is the mean over all corruptions."""
    models = list(dict.fromkeys(row.model for row in rows))
    lines: dict[tuple[str, float], list[float]] = {}
    for row in rows:
        lines.setdefault((row.corruption, row.strength), []).append(row.scores[score])
    means = [fmean(row.scores[score] for row in rows if row.model == name and row.strength) for name in models]
    titled = [[", ".join(filter(None, (key[0], setting(*key)))), *scores] for key, scores in lines.items()]
    return [score_title(score), *models], [*titled, ["mean under corruption", *means]]


def write_robustness_page(path: Path, bench: Bench, rows: list[Row], score: str) -> None:
    corruptions = list(dict.fromkeys(row.corruption for row in rows if row.strength))
    strengths = list(dict.fromkeys(row.strength for row in rows if row.strength))
    with_objects = [index for index, record in enumerate(bench.records) if record.has_objects] or [0]
    examples = {}
    for place, name in enumerate(corruptions):
        index = with_objects[(2 * place + 1) * len(with_objects) // (2 * len(corruptions))]
        steps = [(CLEAN, 0.0), *((name, strength) for strength in strengths)]
        examples[name] = bench.records[index].name, [_example(bench, index, *step) for step in steps]
    write_page(
        path,
        Path(__file__).with_name("robustness.html"),
        bench=bench,
        comparison=comparison(rows, score),
        charts=[_chart(bench, rows, name, score) for name in corruptions],
        examples=examples,
    )


def _chart(bench: Bench, rows: list[Row], corruption: str, score: str) -> Chart:
    series = []
    for model in bench.models:
        own = [row for row in rows if row.model == model.name and row.corruption in (CLEAN, corruption)]
        series.append(Series(model.name, [row.strength for row in own], [row.scores[score] for row in own]))
    strength = Axis(f"Strength (1: {setting(corruption, 1)})", (0, 1))
    return line_chart(corruption.capitalize(), series, strength, SHARE._replace(title=score_title(score)))


def _example(bench: Bench, index: int, corruption: str, strength: float) -> Shot:
    model = bench.models[0]
    [sample] = bench.pictures([index], corruption, strength)[model]
    [found] = scan(partial(run_network, model.network), [sample], model.card.framing, model.card.suppression_iou)
    marks, tints = [], []
    if model.network.finds_objects:
        marks = outcome_marks(judge(sample, found), model.card, matched_labels=False)
    elif sample.mask is not None and found.mask is not None:
        tints = mask_tints(sample.mask, found.mask, model.card)
    note = setting(corruption, strength) or CLEAN
    return shoot(sample.pixels, sample.source_size, marks, note=note, tints=tints, side=EXAMPLE_SIDE)
