"""What every sweep leaves: trials.csv, and the config that reruns its best trial."""

import csv
import logging
import shutil
from pathlib import Path
from typing import Any

import yaml

from callbacks.files import WriteError, replace_text, replacing
from datamodules.sources.tables import open_table, text_cell
from experiments.search.plan import SEED, Plan, as_text, flags
from experiments.search.space import agent_command
from experiments.search.trials import Ledger, Trial

log = logging.getLogger("overflight")
FRESH_SEEDS = 3


def write_trials(plan: Plan, ledger: Ledger) -> None:
    best = ledger.best
    rows = [
        {"trial": trial.number, "state": trial.state, "score": trial.score, "best": trial is best}
        | {name: trial.values[name] for name in plan.dimensions}
        | {"defaults": trial.is_defaults, "validations": len(trial.curve), "folder": trial.name, "reason": trial.reason}
        | trial.summary
        for trial in ledger.trials
    ]
    write_rows(ledger.folder / "trials.csv", rows)


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    try:
        with replacing(path) as draft, open_table(draft) as file:
            table = csv.DictWriter(file, list({name: None for row in rows for name in row}))
            table.writeheader()
            table.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    except WriteError as error:  # Open in Excel, perhaps.
        log.warning("%s\nNo result is lost: the sweep writes it again whenever it goes on.", error)


def write_best(folder: Path, best: Trial) -> Path:
    with replacing(folder / "best.yaml") as draft:
        shutil.copyfile(folder / best.name / "config.yaml", draft)
    return folder / "best.yaml"


def write_confirmation(plan: Plan, folder: Path, defaults: Trial, best: Trial) -> Path:
    """A grid of the two on seeds that chose nothing: the best of many noisy scores is partly the luckiest."""
    configs = [str((folder / trial.name / "config.yaml").resolve()) for trial in (defaults, best)]
    first = int(plan.settings[SEED] or 0) + 1
    parameters = {"config": {"values": configs}, SEED: {"values": list(range(first, first + FRESH_SEEDS))}}
    grid = {"method": "grid", "metric": {"name": f"val/{plan.score}", "goal": "maximize"}, "parameters": parameters}
    # The configs have these too, but the GPUs are shared out before any of them is read.
    devices = flags({name: plan.settings[name] for name in ("trainer.accelerator", "trainer.devices")})
    return write_yaml(folder / "confirm.yaml", agent_command(plan.task, devices) | grid)


def write_yaml(path: Path, document: dict[str, Any]) -> Path:
    replace_text(path, yaml.safe_dump(document, sort_keys=False, allow_unicode=True))
    return path


def _cell(value: Any) -> Any:
    return text_cell(as_text(value)) if isinstance(value, str | list | dict) else value
