"""The tables of `prune` and `robustness` in W&B, each as a run of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callbacks.tracking.options import WandbOptions
from callbacks.tracking.session import Session, import_wandb


class Lines(NamedTuple):
    """A chart of some rows: column `y` against `x`, with a line for each value of `stroke`."""

    rows: Sequence[dict[str, Any]]
    x: str
    y: str
    stroke: str


def log_table(
    options: WandbOptions,
    folder: Path,
    task: str,
    name: str,
    rows: Sequence[dict[str, Any]],
    charts: dict[str, Lines],
) -> None:
    """Logs `<name>/table`, and `<name>/<chart>` for each chart. Without a project it does nothing."""
    if not rows:
        return
    session = Session(options, folder)
    session.open(name, {"task": task})
    if session.run:
        with session.guarded():
            plots = {
                f"{name}/{title}": import_wandb().plot.line(_table(some), x, y, stroke, f"{title}: {y} against {x}")
                for title, (some, x, y, stroke) in charts.items()
            }
            session.run.log({f"{name}/table": _table(rows)} | plots)
    session.close()


def _table(rows: Sequence[dict[str, Any]]) -> Any:
    columns = list({name: None for row in rows for name in row})
    return import_wandb().Table(columns, [[row.get(name) for name in columns] for row in rows])
