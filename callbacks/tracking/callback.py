"""A training run in W&B."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer

from blocks.runner import run_network
from callbacks.history import History
from callbacks.report.network_shots import typical_views
from callbacks.tracking.media import curves, pictures
from callbacks.tracking.options import WandbOptions
from callbacks.tracking.session import Session, import_wandb
from datamodules.base import TaskDataModule
from datamodules.batches import Sample
from datamodules.geometry.found import Found
from datamodules.geometry.scanning import scan
from lightning_modules.base import TaskModule

PICTURES_APART = 0.1
"""As a share of the run."""


class WandbTracking(Callback):
    """Mirrors a `History` in W&B, with pictures. Put it after that callback, and `close` it after `fit`.

    Lightning's WandbLogger would give a resumed run a new id, and stop training when W&B fails.

    Args:
        history: The rows to log. W&B's files go beside its table.
        options: Where to log.
        config: The run's options. By default the module's.
        continues: A run that is resumed keeps the id in its checkpoint. False starts a branch of it.
    """

    def __init__(
        self, history: History, options: WandbOptions, config: dict[str, Any] | None = None, continues: bool = True
    ) -> None:
        self.history, self.options, self.config, self.continues = history, options, config, continues
        self.session = Session(options, history.path.parent)
        self._run_id: str | None = None
        self._rows_sent = self._next_step = 0
        self._offline = False
        self._pictured_at = -math.inf
        self._looks: tuple[list[Sample], list[Found]] | None = None

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if not trainer.is_global_zero:
            return
        config = (self.config or {"model": dict(pl_module.hparams)}) | {"task": pl_module.task}
        self.session.open("fit", config | {"ranks": trainer.world_size}, self._run_id)
        if run := self.session.run:
            with self.session.guarded():
                self._run_id, self._next_step = run.id, run.step
            # A server says which steps it lacks. Offline, `wandb sync` appends this part to the earlier ones.
            self._offline = run.offline
            self._rows_sent = self._rows_sent if self._offline else 0
            self._send_rows()

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        if not self._offline:
            self._send_rows()

    def on_save_checkpoint(self, *_: Any, **__: Any) -> None:
        # Offline rows wait for this, so that a run which is killed and resumed does not write them twice.
        self._send_rows()

    def on_validation_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        # Now, while the averaged weights are in the module; the thresholds are chosen after this hook.
        due = pl_module.progress - self._pictured_at >= PICTURES_APART
        if self.session.run and due and trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._pictured_at = pl_module.progress
            with self.session.guarded():
                self._looks = self._look(pl_module, pl_module.data)

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        looks, self._looks = self._looks, None
        if looks and looks[0] and trainer.global_step >= self._next_step:
            self._send_rows(until=len(self.history.rows) - 1)  # W&B takes no step after a later one.
            with self.session.guarded():
                self.session.run.log({"val/pictures": pictures(*looks, pl_module.evaluation)}, trainer.global_step)
        self._send_rows()

    def log_best(self, module: TaskModule, data: TaskDataModule, summary: dict[str, Any], checkpoint: Path) -> None:
        """`module` has the checkpoint's weights and has been scored; `summary` is that of summary.json."""
        if not (run := self.session.run):
            return
        assert module.evaluation is not None
        figures = {name: value for name, value in summary.items() if not isinstance(value, dict)}
        figures |= {f"val/{name}": score for name, score in summary["val"].items()}
        with self.session.guarded():
            shown = curves(module.evaluation)
            if self.options.images:
                shown["pictures"] = pictures(*self._look(module, data), module.evaluation)
            run.log({f"best/{name}": value for name, value in shown.items()})
        with self.session.guarded():
            run.summary.update(figures)  # or a table of runs, and a sweep, would rank by the last validation
            if self.options.log_model:
                artifact = import_wandb().Artifact(f"{module.task}-{run.id}", "model", metadata=figures)
                artifact.add_file(str(checkpoint), skip_cache=True)
                run.log_artifact(artifact, aliases=["best"])

    def close(self, exit_code: int = 0) -> None:
        self.session.close(exit_code)

    def _look(self, module: TaskModule, data: TaskDataModule) -> tuple[list[Sample], list[Found]]:
        card = module.card
        views = typical_views(data.samples("val"), self.options.images, card)
        return views, list(scan(partial(run_network, module.network), views, card.framing, card.suppression_iou))

    def _send_rows(self, until: int | None = None) -> None:
        if not self.session.run:
            return
        rows = self.history.rows[self._rows_sent : until]
        self._rows_sent += len(rows)
        for row in rows:
            step, validated = int(row["step"]), any(name.startswith("val_") for name in row)
            if step < self._next_step:
                continue
            values = {_metric_name(name): value for name, value in row.items() if name != "step"}
            with self.session.guarded():
                # A row of losses stays open, since a validation may follow at the same step.
                self.session.run.log(values, step, commit=validated)
            self._next_step = step + validated

    def state_dict(self) -> dict[str, Any]:
        return {"run_id": self._run_id, "rows_sent": len(self.history.rows) if self.session.run else self._rows_sent}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if self.continues:
            self._run_id, self._rows_sent = state_dict["run_id"], state_dict["rows_sent"]


def _metric_name(column: str) -> str:
    """`val_ap` -> `val/ap`; `box_loss` -> `train/box_loss`."""
    return f"train/{column}" if column.endswith("loss") else column.replace("val_", "val/", 1)
