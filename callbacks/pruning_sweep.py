"""The P sweep: train each P, plain and depthwise, and choose the network to ship."""

import csv
import json
import logging
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

from blocks.errors import NetworkError
from blocks.segmentation.unet import check_factor
from callbacks.files import replace_text, replacing
from callbacks.pruning_rows import Goal, Row, row_name
from datamodules.errors import InputError

log = logging.getLogger("overflight")

FACTORS = (1.0, 2.0, 4.0, 8.0)
COLUMNS = ("p", "depthwise", "parameters", "gflops", "latency_ms", "score", "chosen")


@dataclass(frozen=True)
class Sweep:
    rows: list[Row]
    """Those that were trained."""
    chosen: Row | None
    """None if no row fits the budgets."""
    failures: dict[str, str]
    """Why each of the others failed, by its name."""


def sweep_pruning(
    train_row: Callable[[float, bool, Path], Row],
    folder: str | os.PathLike[str],
    factors: Sequence[float] = FACTORS,
    goal: Goal | None = None,
) -> Sweep:
    """Calls `train_row(p, depthwise, row_folder)` from the least P up, and writes `pruning.csv` and `pruning.png`.

    Called again on the same `folder`, it trains only the rows that are missing. A row that fails is skipped, unless it
    is the first and the mistake is the user's: every other row would repeat that.
    """
    shapes = list(product(checked_factors(factors), (False, True)))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    finished, failures = _read_rows(folder), {}
    for number, shape in enumerate(shapes, 1):
        name = row_name(*shape)
        log.info("Row %d of %d, %s%s", number, len(shapes), name, ": already trained." if name in finished else "")
        if name in finished:
            continue
        try:
            row = train_row(*shape, folder / name)
            if not math.isfinite(row.score):
                raise ArithmeticError(f"its score is {row.score}")
        except Exception as error:
            if number == 1 and isinstance(error, InputError | NetworkError):
                raise
            failures[name] = f"{type(error).__name__}: {error}"
            log.warning("%s failed, and the sweep goes on. %s", name, failures[name])
        else:
            finished[name] = row
            _write_rows(folder, finished)

    rows = [finished[name] for shape in shapes if (name := row_name(*shape)) in finished]
    # One after another, now that nothing trains: times taken hours apart would not compare.
    for row in rows:
        row.measure_latency()
    sweep = Sweep(rows, (goal or Goal()).choose(rows), failures)
    _write_table(folder / "pruning.csv", sweep)
    if rows:
        from callbacks.pruning_plot import plot_sweep

        plot_sweep(rows, sweep.chosen, folder / "pruning.png")
    return sweep


def checked_factors(factors: Sequence[float]) -> list[float]:
    """Each once, rising."""
    if not factors:
        raise InputError("--factors is empty; give a list such as '[1,2,4,8]'.")
    for p in factors:
        check_factor(p)
    return sorted({float(p) for p in factors})


def _read_rows(folder: Path) -> dict[str, Row]:
    """A row whose checkpoint has been deleted is no longer finished."""
    path = folder / "rows.json"
    stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    rows = {
        name: Row(**plain | {"checkpoint": plain["checkpoint"] and folder / plain["checkpoint"]})
        for name, plain in stored.items()
    }
    return {name: row for name, row in rows.items() if row.checkpoint is None or row.checkpoint.exists()}


def _write_rows(folder: Path, rows: dict[str, Row]) -> None:
    """Paths are relative, so that the folder can move."""
    stored = {
        name: asdict(row) | {"checkpoint": row.checkpoint and os.path.relpath(row.checkpoint, folder)}
        for name, row in rows.items()
    }
    replace_text(folder / "rows.json", json.dumps(stored, indent=1, default=float))


def _write_table(path: Path, sweep: Sweep) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for row in sweep.rows:
            figures = (f"{figure:.6g}" for figure in (row.gflops, row.latency_ms, row.score))
            table.writerow([f"{row.p:g}", row.depthwise, row.parameters, *figures, row is sweep.chosen])
