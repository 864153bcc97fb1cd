"""Training one row of the P sweep as a `fit` process of its own."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from callbacks.pruning_rows import Row, row_name
from datamodules.errors import InputError
from experiments.search.fit_process import USERS_MISTAKE, resume_or_clear, start_fit, unwinding_on_sigterm

log = logging.getLogger("overflight")


@dataclass(frozen=True)
class RowTrainer:
    """A `train_row` for `sweep_pruning`."""

    task: str
    options: list[str]
    """`fit`'s, the same for every row."""
    init_from: str | None = None
    from_first_row: bool = False
    """Every row but the plain P = 1 starts from that row's weights."""

    def __call__(self, p: float, depthwise: bool, folder: Path) -> Row:
        shape = ["--pruning.p", repr(p), "--pruning.depthwise", str(depthwise).lower(), "--run_dir", str(folder)]
        status = run_fit(self.task, [*self.options, *shape, *self._start(folder)])
        if status == USERS_MISTAKE:
            raise InputError(f"fit refused the row {folder.name}, for the reason above.")
        if status != 0:
            raise ChildProcessError(f"fit ended with status {status}.")
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        figures = {name: summary[name] for name in ("parameters", "megabytes", "gflops", "score")}
        return Row(p, depthwise, **figures, checkpoint=folder / "best.ckpt")

    def _start(self, folder: Path) -> list[str]:
        """The options that say where the row's weights come from. Clears what cannot be resumed."""
        if resuming := resume_or_clear(folder):
            log.info("Resuming from %s.", resuming[-1])
            return resuming
        first = folder.with_name(row_name(1, False))
        if self.from_first_row and folder != first:
            if not (first / "summary.json").exists():
                raise ChildProcessError(f"It starts from {first.name}, which is not trained.")
            return ["--init_from", str(first / "best.ckpt")]
        return ["--init_from", self.init_from] if self.init_from else []


def run_fit(task: str, options: list[str]) -> int:
    """Gives the exit status. If this process is told to stop, the other stops first."""
    with unwinding_on_sigterm(), start_fit(task, options) as fit:
        try:
            return fit.wait()
        finally:
            fit.terminate()
            fit.wait()
