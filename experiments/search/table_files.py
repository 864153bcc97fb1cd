"""A grid's table for the terminal, for a spreadsheet and in Markdown."""

import re
from pathlib import Path
from typing import Any

import rich.table
from rich.console import Console

from callbacks.files import replace_text
from callbacks.report.page import score_title
from experiments.search.results import write_rows
from experiments.search.table import COSTS, Change, Row, Spread, Table

COST_FORMATS = {
    "parameters": ("Parameters", ",.0f"),
    "megabytes": ("MB", ".1f"),
    "gflops": ("GFLOPs", ".2f"),
    "latency_ms": ("CPU ms", ".1f"),
}
Cells = list[list[str]]
"""A header, and the lines under it."""


def publish(table: Table, folder: Path) -> None:
    """Writes table.csv and table.md, and prints the latter's content."""
    write_rows(folder / "table.csv", [_plain(row, table.measures) for row in table.rows])
    parts, notes = [_scores(table), *[_changes(table.changes)] * bool(table.changes)], _notes(table)
    markdown = [f"# {table.title}", *map(_markdown, parts), "\n".join(f"- {note}" for note in notes)]
    replace_text(folder / "table.md", "\n\n".join(markdown) + "\n")
    # Wide, since a terminal that wraps a line is better than a table that cuts a figure short.
    console = Console(highlight=False, markup=False, emoji=False, width=400)
    print(f"\n{table.title}")
    for header, *lines in parts:
        columns = (rich.table.Column(title, justify="right") for title in header[1:])
        shown = rich.table.Table(header[0], *columns, box=None)
        for line in lines:
            shown.add_row(*line)
        console.print(shown)
        print()
    print(*notes, sep="\n")


def measure_title(measure: str) -> str:
    return COST_FORMATS[measure][0] if measure in COSTS else score_title(measure)


def _plain(row: Row, measures: list[str]) -> dict[str, Any]:
    cells: dict[str, Any] = {"row": row.name} | row.values | {"seeds": len(row.trials)}
    for measure in measures:
        mean, deviation = row.spread(measure) or (None, None)
        cells |= {measure: mean} | ({} if measure in COSTS else {f"{measure}_sd": deviation})
        cells[f"paper_{measure}"] = (row.derived | row.stated).get(measure)
    return cells | {"paper_derived": " ".join(row.derived)}


def _scores(table: Table) -> Cells:
    lines = [["Row", "Seeds", *map(measure_title, table.measures)]]
    for row in table.rows:
        lines.append([row.name, str(len(row.trials)), *(_ours(row, measure) for measure in table.measures)])
        if row.stated or row.derived:
            lines.append(["· in the paper", "", *(_papers(row, measure) for measure in table.measures)])
    return lines


def _ours(row: Row, measure: str) -> str:
    spread = row.spread(measure)
    return format(spread.mean, COST_FORMATS[measure][1]) if spread and measure in COSTS else _with_spread(spread, ".3f")


def _papers(row: Row, measure: str) -> str:
    figure = (row.derived | row.stated).get(measure)
    return "" if figure is None else format(figure, "g" if measure in COSTS else ".4g") + "†" * (measure in row.derived)


def _changes(changes: list[Change]) -> Cells:
    lines = [["Change", "Measure", "Here", "In the paper"]]
    for change in changes:
        is_cost = change.measure in COSTS
        ours = f"{change.ours.mean:+.1%}" if change.ours and is_cost else _with_spread(change.ours, "+.3f")
        lines.append([change.title, measure_title(change.measure), ours.replace("-", "−"), change.paper])
    return lines


def _with_spread(spread: Spread | None, style: str) -> str:
    if spread is None:
        return "–"
    return format(spread.mean, style) + ("" if spread.deviation is None else f" ± {spread.deviation:.3f}")


def _notes(table: Table) -> list[str]:
    notes = [
        "Scores are on the validation split: the mean over seeds, ± their standard deviation if there are several."
    ]
    if any(row.stated or row.derived for row in table.rows) or table.changes:
        notes.append("The paper's figures are of its own data set. A blank is a figure that its text does not give.")
    if any(row.derived for row in table.rows):
        notes.append("† is worked back from a difference or a percentage in the paper's text.")
    return notes + table.notes


def _markdown(cells: Cells) -> str:
    escaped = [[re.sub(r"([\\|<*`\[])", r"\\\1", cell).replace("\n", " ") for cell in line] for line in cells]
    escaped.insert(1, ["---", *["--:"] * (len(cells[0]) - 1)])
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)
