"""A search's course, its scores against each parameter, and a grid's rows."""

import math
from itertools import accumulate
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from callbacks.files import replacing
from callbacks.report.page import score_title
from experiments.search.dimensions import Choices, Dimension
from experiments.search.plan import Plan, brief
from experiments.search.table import Table
from experiments.search.trials import Ledger, Trial

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#999999"
KINDS = {"stopped early": (GREY, "x"), "finished": (BLUE, "o"), "defaults": (GREEN, "s"), "best": (ORANGE, "D")}
"""Colour and marker, in the order of drawing."""
PANELS_ACROSS = 4
STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "grid.alpha": 0.25,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
}


@matplotlib.rc_context(STYLE)
def plot_search(plan: Plan, ledger: Ledger) -> None:
    """Writes trials.png and parameters.png."""
    title, best = score_title(plan.score), ledger.best
    kinds: dict[str, list[Trial]] = {kind: [] for kind in KINDS}
    for trial in ledger.trials:
        if trial.state in ("finished", "stopped"):
            plain = "finished" if trial.state == "finished" else "stopped early"
            kinds["defaults" if trial.is_defaults else "best" if trial is best else plain].append(trial)
    kinds = {kind: trials for kind, trials in kinds.items() if trials}

    figure = Figure(figsize=(11, 4), layout="constrained")
    course, curves = figure.subplots(1, 2)
    for kind, trials in kinds.items():
        _dots(course, kind, [trial.number for trial in trials], trials)
        for trial in trials:
            colour, width = KINDS[kind][0], 2 if kind in ("defaults", "best") else 0.8
            curves.plot(range(1, len(trial.curve) + 1), trial.curve, ".-", color=colour, linewidth=width)
    records = list(accumulate((trial.summary["score"] for trial in ledger.finished), max))
    course.step([trial.number for trial in ledger.finished], records, where="post", color=ORANGE, linewidth=1, zorder=1)
    for panel, across in (course, "Trial"), (curves, "Validation"):
        panel.set(xlabel=across, ylabel=title)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    _save(figure, ledger.folder / "trials.png")

    columns = min(len(plan.dimensions), PANELS_ACROSS)
    lines = math.ceil(len(plan.dimensions) / columns)
    figure = Figure(figsize=(max(3.1 * columns, 6), 2.7 * lines + 0.4), layout="constrained")
    for place, (name, dimension) in enumerate(plan.dimensions.items()):
        panel = figure.add_subplot(lines, columns, place + 1, xlabel=name, ylabel="" if place % columns else title)
        _against(panel, name, dimension, kinds)
    _save(figure, ledger.folder / "parameters.png")


@matplotlib.rc_context(STYLE)
def plot_table(table: Table, score: str, path: Path) -> None:
    figure = Figure(figsize=(9, 0.35 * min(len(table.rows), 200) + 1.4), layout="constrained")
    panel = figure.add_subplot(xlabel=score_title(score))
    for place, row in enumerate(table.rows):
        if spread := row.spread(score):
            panel.errorbar(spread.mean, place, xerr=spread.deviation, fmt="o", color=BLUE, label="mean ± deviation")
            seeds = list(row.by_seed(score).values())
            panel.plot(seeds, [place] * len(seeds), "|", color=GREY, markersize=12, label="one seed")
        if figure_given := (row.derived | row.stated).get(score):
            panel.plot(figure_given, place, "D", color=ORANGE, fillstyle="none", label="the paper, on its own data")
    panel.set_yticks(range(len(table.rows)), [row.name for row in table.rows])
    panel.set_ylim(len(table.rows) - 0.5, -0.5)
    _save(figure, path)


def _against(panel: Axes, name: str, dimension: Dimension, kinds: dict[str, list[Trial]]) -> None:
    if isinstance(dimension, Choices):
        seen = (trial.values[name] for trials in kinds.values() for trial in trials)
        labels = list(dict.fromkeys(brief(value) for value in (*dimension.values, *seen)))
        for kind, trials in kinds.items():
            _dots(panel, kind, [labels.index(brief(trial.values[name])) for trial in trials], trials)
        slant: dict[str, Any] = {"rotation": 20, "ha": "right"} if len("".join(labels)) > 24 else {}
        panel.set_xticks(range(len(labels)), labels, **slant)
        panel.set_xlim(-0.5, len(labels) - 0.5)
        return
    for kind, trials in kinds.items():
        numeric = [trial for trial in trials if isinstance(trial.values[name], int | float)]
        _dots(panel, kind, [trial.values[name] for trial in numeric], numeric)
    if dimension.log:
        panel.set_xscale("log")
        low, high = panel.get_xlim()
        ticks = MaxNLocator(4) if high < 5 * low else LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,))
        panel.xaxis.set(major_locator=ticks, major_formatter=StrMethodFormatter("{x:g}"))
        panel.xaxis.set_minor_formatter(NullFormatter())


def _dots(panel: Axes, kind: str, places: list[float], trials: list[Trial]) -> None:
    colour, marker = KINDS[kind]
    panel.plot(places, [trial.score or 0.0 for trial in trials], marker, color=colour, label=kind)


def _save(figure: Figure, path: Path) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    key = dict(zip(labels, handles, strict=True))
    figure.legend(key.values(), key, loc="outside upper center", ncols=len(KINDS))
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120, format="png")
