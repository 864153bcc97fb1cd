"""A sweep's folder: what was tried and how it went, kept so that the sweep can go on."""

import csv
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from callbacks.files import replace_text
from datamodules.errors import InputError
from experiments.search.plan import Plan

RECORD = "trials.json"
MAY_CHANGE = "wandb.", "run_dir", "data.num_workers", "data.cache_gb", "trainer.enable_progress_bar"
"""Options that no score depends on."""


@dataclass
class Trial:
    number: int
    values: dict[str, Any]
    is_defaults: bool = False
    """It is given no swept option, and its `values` only say what the defaults were."""
    state: Literal["running", "finished", "stopped", "failed", "interrupted"] = "running"
    curve: list[float] = field(default_factory=list)
    """The score at each validation."""
    summary: dict[str, Any] = field(default_factory=dict)
    """Of a finished trial: its scores and costs."""
    status: int | None = None
    reason: str = ""
    """Why it failed."""

    @property
    def name(self) -> str:
        return f"trial-{self.number:03}"

    @property
    def score(self) -> float | None:
        """Until it has finished, the best so far."""
        return self.summary.get("score", None if self.state == "failed" else max(self.curve, default=None))


@dataclass
class Ledger:
    folder: Path
    identity: dict[str, Any]
    """What must stay the same for trials to compare."""
    trials: list[Trial]

    @property
    def finished(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "finished"]

    @property
    def best(self) -> Trial | None:
        return max(self.finished, key=lambda trial: trial.summary["score"], default=None)

    def save(self) -> None:
        record = {"identity": self.identity, "trials": [asdict(trial) for trial in self.trials]}
        replace_text(self.folder / RECORD, json.dumps(record, indent=1, default=str))


def open_ledger(folder: Path, plan: Plan) -> Ledger:
    identity: dict[str, Any] = {"task": plan.task, "method": plan.space.method, "parameters": sorted(plan.dimensions)}
    identity |= {
        name: value
        for name, value in plan.settings.items()
        if name not in plan.dimensions and not name.startswith(MAY_CHANGE)
    }
    for name in "data.root", "init_from":
        if identity.get(name):
            identity[name] = str(Path(identity[name]).expanduser().resolve())
    ledger = Ledger(folder, identity, [])
    if (folder / RECORD).exists():
        began, ledger.trials = _read_record(folder / RECORD)
        changed = sorted(name for name in began.keys() & identity.keys() if began[name] != identity[name])
        if not ledger.finished and not any(folder.glob("trial-*/*.ckpt")):
            ledger.trials = []  # Until a trial has weights, a mistaken option may be mended.
        elif changed:
            was = ", ".join(f"{name} {began[name]}" for name in changed)
            raise InputError(
                f"The sweep in {folder} began with {was}, so new trials would not compare.\n"
                "Repeat its own options, or give a new --run_dir."
            )
    for trial in ledger.trials:
        if trial.state == "running":
            trial.state = "interrupted"
    ledger.save()
    return ledger


def read_curve(folder: Path, score: str) -> list[float]:
    """`fit` replaces metrics.csv whole, so no line of it is ever half written.

    A fine-tune's start is left out: it is the same for every trial, and would hide how they differ.
    """
    try:
        with (folder / "metrics.csv").open(encoding="utf-8-sig", newline="") as file:
            trained = (row for row in csv.DictReader(file) if row["step"] != "0")
            return [float(row[f"val_{score}"]) for row in trained if row.get(f"val_{score}")]
    except FileNotFoundError:
        return []


def _read_record(path: Path) -> tuple[dict[str, Any], list[Trial]]:
    try:
        record = json.loads(path.read_bytes())
        return dict(record["identity"]), [Trial(**plain) for plain in record["trials"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, so the sweep cannot go on. Give a new --run_dir.") from error
