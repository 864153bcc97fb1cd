"""One trial while its process runs."""

import json
import logging
import subprocess
import time
from pathlib import Path
from typing import Any

from experiments.locks import take_lock
from experiments.search.fit_process import resume_or_clear, start_fit
from experiments.search.plan import Plan, flags
from experiments.search.trials import Trial, read_curve
from experiments.training.layers import checkpoint_layer, dotted
from lightning_modules.checkpoint import read_checkpoint

log = logging.getLogger("overflight")
GRACE_SECONDS = 120
"""A process that is asked to stop gets this long to write its checkpoint."""
COSTS = "parameters", "megabytes", "gflops", "seconds"


class Attempt:
    """Starts the trial, or continues it, with its output in a file beside its folder."""

    def __init__(self, plan: Plan, trial: Trial, parent: Path, options: list[str], variables: dict[str, str]) -> None:
        self.plan, self.trial = plan, trial
        self.folder, self.log_path = parent / trial.name, parent / f"{trial.name}.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline: float | None = None
        with self.log_path.open("ab") as output:
            # Every rank holds this lock through its output, so a trial that outlived its sweep is never run twice.
            if not take_lock(output):
                log.info("%s outlived the sweep that started it. Waiting for it to end.", trial.name)
                while not take_lock(output):
                    time.sleep(1)
            self._log_start = self.log_path.stat().st_size
            if not (self.folder / "summary.json").exists():
                swept = [] if trial.is_defaults else flags(trial.values)
                own = [f"--run_dir={self.folder}", *resume_or_clear(self.folder)]
                if plan.settings["wandb.project"] and not plan.settings["wandb.group"]:
                    own.append(f"--wandb.group={parent.resolve().name}")  # Every sweep has a trial-000.
                words = [*plan.options, *options, *swept, *own]
                self._process = start_fit(plan.task, words, variables | {"PYTHONUNBUFFERED": "1"}, output)

    def has_ended(self) -> bool:
        """Also brings the trial's curve up to date."""
        if self._process and self._deadline is not None and time.monotonic() > self._deadline:
            self._process.kill()
        self.trial.status = self._process.poll() if self._process else 0
        self.trial.curve = read_curve(self.folder, self.plan.score)
        return self.trial.status is not None

    def stop(self) -> None:
        if self._process and self._deadline is None:
            self._deadline = time.monotonic() + GRACE_SECONDS
            self._process.terminate()

    def conclude(self) -> None:
        """Notes how the process ended. One that was asked to stop may have finished first."""
        trial, summary = self.trial, self.folder / "summary.json"
        if summary.exists():
            figures = json.loads(summary.read_bytes())
            trial.summary = {"score": figures["score"]} | figures["val"] | {name: figures[name] for name in COSTS}
            trial.state = "finished"
            if trial.is_defaults:
                settled = _settled(self.folder / "best.ckpt")
                trial.values |= {name: settled.get(name) for name, value in trial.values.items() if value is None}
        elif self._deadline is None:
            trial.state, trial.reason = "failed", self._last_words()
        elif trial.state == "running":
            trial.state = "interrupted"

    def _last_words(self) -> str:
        assert self.trial.status is not None
        if self.trial.status < 0:
            return f"Killed by signal {-self.trial.status}."
        lines = self.log_path.read_bytes()[self._log_start :].decode(errors="replace").strip().splitlines()
        refusals = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
        return (refusals or lines or [f"fit ended with status {self.trial.status}."])[-1]


def _settled(checkpoint: Path) -> dict[str, Any]:
    """The options as a run used them. Some, such as backbone_lr, are left open until the network is built."""
    return dotted(checkpoint_layer(read_checkpoint(checkpoint), None, tuning=False))
