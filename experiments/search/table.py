"""A grid's trials as rows, each over its seeds, beside what a paper published."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import yaml

from blocks.compression.cost import latency_ms
from callbacks.wording import counted
from experiments.search.choosing import grid_values
from experiments.search.plan import SEED, Plan, brief
from experiments.search.trials import Ledger, Trial
from lightning_modules.checkpoint import load_network

PUBLISHED = Path(__file__).with_name("published.yaml")
COSTS = "parameters", "megabytes", "gflops", "latency_ms"
"""Two rows' costs compare as a ratio, and their scores as a difference."""


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample's standard deviation, which one seed does not have."""


@dataclass
class Row:
    name: str
    values: dict[str, Any]
    trials: list[Trial]
    """Those that finished."""
    stated: dict[str, float] = field(default_factory=dict)
    """The paper's own figures."""
    derived: dict[str, float] = field(default_factory=dict)
    """Figures worked back from the differences that its text gives."""

    def by_seed(self, measure: str) -> dict[Any, float]:
        return {trial.values.get(SEED): trial.summary[measure] for trial in self.trials if measure in trial.summary}

    def spread(self, measure: str) -> Spread | None:
        return _spread(list(self.by_seed(measure).values()))


@dataclass
class Change:
    title: str
    measure: str
    ours: Spread | None
    paper: str


@dataclass
class Table:
    title: str
    measures: list[str]
    rows: list[Row]
    changes: list[Change]
    notes: list[str]


def make_table(plan: Plan, ledger: Ledger) -> Table:
    paper = yaml.safe_load(PUBLISHED.read_bytes())[plan.task].get(plan.space.name, {})
    every = [_without_seed(values) for values in (*grid_values(plan), *(trial.values for trial in ledger.trials))]
    settings = [values for place, values in enumerate(every) if every.index(values) == place]
    varying = [name for name in settings[0] if any(values[name] != settings[0][name] for values in settings)]
    rows, known = [], paper.get("rows", [])
    for values in settings:
        own = [trial for trial in ledger.finished if _without_seed(trial.values) == values]
        name = ", ".join(f"{name.rpartition('.')[2]} {_label(name, values[name])}" for name in varying)
        rows.append(Row(name or "every seed", values, own))
    for entry in known:
        # By all settings, so that a row which a flag made into another network does not keep the paper's name.
        matches = [row for row in rows if entry["when"].items() <= (plan.settings | row.values).items()]
        for row in matches:
            row.stated, row.derived = entry.get("stated", {}), entry.get("derived", {})
            row.name = entry["name"] if len(matches) == 1 else f"{entry['name']}: {row.name}"
    order = [entry["name"] for entry in known]
    rows.sort(key=lambda row: order.index(row.name) if row.name in order else len(order))

    measures = paper.get("measures", ["parameters", "gflops"])
    measures = measures if plan.score in measures else [plan.score, *measures]
    if "latency_ms" in measures:
        _time(rows, ledger.folder)
    named = {row.name: row for row in rows}
    changes = [
        _change(named[entry["from"]], named[entry["to"]], measure, text)
        for entry in paper.get("changes", [])
        if entry["from"] in named and entry["to"] in named
        for measure, text in entry["paper"].items()
    ]
    notes = [f"Every trial had {shlex.join(plan.options)}"] * bool(plan.options) + paper.get("notes", [])
    if left_out := len(ledger.trials) - len(ledger.finished):
        notes.insert(0, f"Left out, as failed or stopped early: {counted(left_out, 'trial')}. See trials.csv.")
    return Table(paper.get("title", plan.space.name), measures, rows, changes, notes)


def _without_seed(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name != SEED}


def _label(name: str, value: Any) -> str:
    return "/".join(Path(value).parts[-2:]) if name == "config" else brief(value)


def _spread(figures: list[float]) -> Spread | None:
    return Spread(fmean(figures), stdev(figures) if len(figures) > 1 else None) if figures else None


def _change(before: Row, after: Row, measure: str, paper: str) -> Change:
    """Seed by seed, since two rows with one seed see the same pictures in the same order."""
    old, new = before.by_seed(measure), after.by_seed(measure)
    steps = [new[seed] / old[seed] - 1 if measure in COSTS else new[seed] - old[seed] for seed in old if seed in new]
    return Change(f"{before.name} → {after.name}", measure, _spread(steps), paper)


def _time(rows: list[Row], folder: Path) -> None:
    """One after another, now that nothing trains. A seed changes no network's speed, so each row is timed once."""
    for row in rows:
        if kept := [path for trial in row.trials if (path := folder / trial.name / "best.ckpt").exists()]:
            network, card = load_network(kept[0])
            latency = latency_ms(network, card.pixels.channels, card.framing.image_size)
            row.trials = [replace(trial, summary=trial.summary | {"latency_ms": latency}) for trial in row.trials]
