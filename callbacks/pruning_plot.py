"""A P sweep's scores against its costs."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, StrMethodFormatter

from callbacks.files import replacing
from callbacks.pruning_rows import Row

COSTS = {"parameters": "Parameters", "gflops": "GFLOPs", "latency_ms": "Latency on this CPU, ms"}
SERIES = ((False, "plain", "#0072b2", "o", 7), (True, "depthwise", "#d55e00", "s", -14))
"""Whether depthwise, label, colour, marker, and how far above its point a name stands."""


def plot_sweep(rows: list[Row], chosen: Row | None, path: Path) -> None:
    figure = Figure(figsize=(12, 4), layout="constrained")
    panels = figure.subplots(1, len(COSTS), sharey=True)
    for panel, cost in zip(panels, COSTS, strict=True):
        _draw(panel, [row for row in rows if getattr(row, cost) > 0], chosen, cost)
    panels[0].set_ylabel("Validation score")
    panels[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120, format="png")


def _draw(panel: Axes, rows: list[Row], chosen: Row | None, cost: str) -> None:
    panel.set_xlabel(COSTS[cost])
    if not rows:
        return
    for depthwise, label, colour, marker, lift in SERIES:
        series = sorted((row for row in rows if row.depthwise == depthwise), key=lambda row: row.p)
        points = [(getattr(row, cost), row.score) for row in series]
        panel.plot(*zip(*points, strict=True), marker=marker, color=colour, label=label)
        for row, point in zip(series, points, strict=True):
            panel.annotate(f"P{row.p:g}", point, (0, lift), textcoords="offset points", ha="center", color=colour)
    if chosen is not None:
        panel.plot(getattr(chosen, cost), chosen.score, "ko", markersize=13, fillstyle="none", label="chosen")
    panel.set_xscale("log")
    panel.margins(0.1, 0.15)
    low, high = panel.get_xlim()
    panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    panel.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
