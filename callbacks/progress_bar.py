"""One bar for the whole run."""

import time
from datetime import timedelta
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import ProgressBar
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

FORECAST_SECONDS = 10
"""The pace is known well enough after this long to say how long the run will take."""


class RunProgress(ProgressBar):
    """Shows the share done and the time left, and prints a line for each validation, which a log file keeps."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled, self._forecast_given = True, False
        self._bar: Progress | None = None
        self._first: tuple[float, float] | None = None

    def disable(self) -> None:
        self._enabled = False

    def enable(self) -> None:
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        if self._enabled:
            columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
            self._bar = Progress(
                *columns, console=Console(highlight=False, soft_wrap=True), transient=True, refresh_per_second=2
            )
            self._task = self._bar.add_task("starting", total=1.0)
            self._bar.start()

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if self._bar is None or not pl_module.losses:
            return
        # The first steps are slow, and are left out of the pace.
        self._first = self._first or (time.monotonic(), pl_module.progress)
        self._bar.update(self._task, completed=pl_module.progress, description=self._status(trainer, pl_module))
        if not self._forecast_given and time.monotonic() - self._first[0] > FORECAST_SECONDS:
            self._forecast_given = True
            self._bar.console.print(f"At this pace training will take about {self._left(pl_module.progress)} more.")

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        if self._bar is not None:
            scores = pl_module.evaluation.scores
            shown = dict.fromkeys(name for name in ("ap50", pl_module.monitor, "crater_f1") if name in scores)
            text = "  ".join(f"{name} {scores[name]:.3f}" for name in shown)
            self._bar.console.print(f"{pl_module.progress:4.0%}  {self._status(trainer, pl_module)}  {text}")

    def _status(self, trainer: Trainer, module: Any) -> str:
        where = f"epoch {trainer.current_epoch + 1}  step {trainer.global_step}"
        return f"{self._left(module.progress)} left  {where}  loss {module.losses['loss']:.3f}"

    def _left(self, progress: float) -> str:
        if progress >= 1:
            return "0:00:00"
        if self._first is None or progress <= self._first[1]:
            return "-:--:--"
        pace = (time.monotonic() - self._first[0]) / (progress - self._first[1])
        return str(timedelta(seconds=round(pace * (1 - progress))))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        if self._bar is not None:
            self._bar.stop()
        self._bar = self._first = None

    on_exception = on_train_end
