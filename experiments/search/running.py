"""Keeps every slot busy with a trial until the sweep is done."""

import logging
import time

from experiments.search.attempt import Attempt
from experiments.search.choosing import grid_values, next_trial, should_stop
from experiments.search.fit_process import unwinding_on_sigterm
from experiments.search.plan import Plan, brief
from experiments.search.results import write_trials
from experiments.search.slots import Slots
from experiments.search.trials import Ledger, Trial

log = logging.getLogger("overflight")
LOOK_SECONDS = 0.2
HOPELESS = 5
"""A search whose first trials all fail has a fault that no other values will mend."""


class Runner:
    """`limit` counts the sweep's earlier trials too."""

    def __init__(self, plan: Plan, ledger: Ledger, slots: Slots, limit: int) -> None:
        self.plan, self.ledger, self.slots, self.limit = plan, ledger, slots, limit
        self._attempts: dict[int, Attempt] = {}
        """By slot."""
        self._again = [trial for trial in ledger.trials if trial.state == "interrupted"]
        if plan.is_grid:  # Its table needs every row.
            wanted = list(grid_values(plan))
            unfinished = (trial for trial in ledger.trials if trial.state in ("interrupted", "failed"))
            self._again = [trial for trial in unfinished if trial.values in wanted]

    def run(self) -> None:
        """However this ends, no trial is left running."""
        with unwinding_on_sigterm():
            try:
                self._fill_slots()
                while self._attempts:
                    time.sleep(LOOK_SECONDS)
                    if self._look():
                        self._fill_slots()
            finally:
                for attempt in self._attempts.values():
                    attempt.stop()
                while self._attempts:
                    time.sleep(LOOK_SECONDS)
                    self._look()

    def _fill_slots(self) -> None:
        for slot, variables in enumerate(self.slots.variables):
            if slot not in self._attempts and (trial := self._next()):
                trial.state, trial.reason = "running", ""
                self.ledger.save()
                gpus = variables.get("CUDA_VISIBLE_DEVICES")
                values = ", ".join(f"{name} {brief(value)}" for name, value in trial.values.items())
                where = f" on GPU {gpus}" if gpus else ""
                log.info("%s starts%s: %s", trial.name, where, "the defaults" if trial.is_defaults else values)
                self._attempts[slot] = Attempt(self.plan, trial, self.ledger.folder, self.slots.options, variables)

    def _next(self) -> Trial | None:
        trials = self.ledger.trials
        if self._again:
            return self._again.pop(0)
        hopeless = sum(trial.state == "failed" for trial in trials) >= HOPELESS and not any(
            trial.curve for trial in trials
        )
        if len(trials) >= self.limit or (hopeless and not self.plan.is_grid):
            return None
        if trial := next_trial(self.plan, trials):
            trials.append(trial)
        return trial

    def _look(self) -> bool:
        """Gives whether a slot came free."""
        busy, halving = len(self._attempts), self.plan.space.halving
        for slot, attempt in list(self._attempts.items()):
            trial, seen = attempt.trial, len(attempt.trial.curve)
            if attempt.has_ended():
                del self._attempts[slot]
                attempt.conclude()
                self.ledger.save()
                write_trials(self.plan, self.ledger)
                log.info("%s %s", trial.name, self._outcome(attempt))
            elif halving and should_stop(halving, trial, seen, self.ledger.trials):
                trial.state = "stopped"
                attempt.stop()
        return len(self._attempts) < busy

    def _outcome(self, attempt: Attempt) -> str:
        trial, best = attempt.trial, self.ledger.best
        if trial.state == "failed":
            return f"failed: {trial.reason} See {attempt.log_path}"
        if trial.state == "interrupted":
            return "is interrupted."
        score = f"{self.plan.score} {trial.score:.4f}"
        if trial.state == "stopped":
            return f"is behind, and stopped after {len(trial.curve)} validations: {score}"
        return f"finished: {score}{', the best so far' * (trial is best and not self.plan.is_grid)}"
