"""`fit`: train, and leave a run's folder."""

import logging
import os
import shutil
import signal
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar

import yaml
from jsonargparse import Namespace
from lightning import Callback, Trainer
from lightning.pytorch.cli import LightningArgumentParser

from callbacks.anchors import FitAnchors
from callbacks.checkpoints import RunCheckpoints, SafeCheckpointIO
from callbacks.ema import EMA
from callbacks.files import WriteError, replace_text, replacing
from callbacks.history import History
from callbacks.pace import NEVER, ValidationPace
from callbacks.progress_bar import RunProgress
from callbacks.pruning import Pruning
from callbacks.tracking.callback import WandbTracking
from callbacks.tracking.options import WandbOptions, under_agent
from datamodules.errors import InputError
from datamodules.sources.splits import write_split
from experiments.training import slurm
from experiments.training.devices import check_device, usual_precision
from experiments.training.layers import checkpoint_layer, preset_layer, preset_names, resumed_layer
from experiments.training.length import epochs_between_validations, set_length
from experiments.training.results import suggest, write_results
from experiments.training.resuming import folder_to_continue, limits_layer, refuse_changes
from experiments.training.run_folder import claim_folder, occupying
from experiments.training.task_cli import TaskCLI, naming_trainer_mistakes
from lightning_modules.checkpoint import KEY, read_checkpoint
from lightning_modules.training import DivergedError

log = logging.getLogger("overflight")
CALLBACK_OPTIONS = {"pruning": Pruning, "anchors": FitAnchors, "ema": EMA}
AT_ITS_LIMIT = "That run had reached its limit, so nothing was trained. To lengthen it, give a higher total."


def main(task: str, argv: list[str]) -> int:
    return FitCLI(task, "fit", argv).fit()


class FitCLI(TaskCLI):
    trainer_overrides: ClassVar[dict[str, Any]] = {"check_val_every_n_epoch": None}

    def add_command_arguments(self, parser: LightningArgumentParser) -> None:
        presets = ", ".join(preset_names(self.task))
        parser.add_argument("--preset", type=str | None, help=f"One of {presets}. Without --data.root it is demo.")
        parser.add_argument("--ckpt_path", type=str | None, help="A run's last.ckpt, to continue that run.")
        parser.add_argument("--init_from", type=str | None, help="A checkpoint to fine-tune, also to other classes.")
        for key, callback in CALLBACK_OPTIONS.items():
            parser.add_class_arguments(callback, key)
        parser.add_class_arguments(WandbOptions, "wandb")

    def layers(self, given: Namespace) -> list[dict[str, Any]]:
        self.requeued = slurm.requeued_folder(self.task, given.run_dir, self.argv)
        if self.requeued and (self.requeued / "last.ckpt").exists():
            given.ckpt_path = str(self.requeued / "last.ckpt")
        self.resumes_from = given.ckpt_path
        start, root = given.ckpt_path or given.init_from, given.data.root
        if start is None:
            preset = preset_layer(self.task, given.preset or ("demo" if root is None else "default"))
            return [preset, {"model": {"pretrained": False}} if root is None else {}]
        self.checkpoint = read_checkpoint(start, self.task if given.ckpt_path else None)
        if given.ckpt_path and "optimizer_states" not in self.checkpoint:
            raise InputError(
                f"{start} holds weights but no training state.\n"
                "Continue the run from its last.ckpt, or train on from these weights with --init_from."
            )
        if (self.checkpoint[KEY]["card"]["task"] == "crater") != (self.task == "crater"):
            raise InputError(
                f"{start} is a {self.checkpoint[KEY]['card']['task']} model, which {self.task} cannot start from."
            )
        remembered = checkpoint_layer(self.checkpoint, root, tuning=not given.ckpt_path)
        resumed = [resumed_layer(self.checkpoint), limits_layer(given, self.checkpoint)] if given.ckpt_path else []
        return [preset_layer(self.task, given.preset or "default"), remembered, *resumed]

    def fit(self) -> int:
        """Gives the exit status."""
        config = self.config
        config.ckpt_path = self.resumes_from
        if under_agent():
            config.wandb.project = os.environ.get("WANDB_PROJECT") or config.wandb.project or "uncategorized"
        wandb = WandbOptions(**config.wandb.as_dict())
        in_place = self.requeued or folder_to_continue(config)
        # Later ranks find the folder taken by the first, so the Trainer is asked who is who before anything else.
        trainer = self.build_trainer([], [], check_val_every_n_epoch=1)
        is_first = trainer.is_global_zero
        check_device(trainer, config.trainer)
        if is_first and in_place is None:
            self.refuse_taken_folder()
        shaping = [callback(**config[key].as_dict()) for key, callback in CALLBACK_OPTIONS.items()]
        data = self.build_data()
        self._build_module()
        set_length(config.trainer, data, trainer.world_size)
        epochs_apart = epochs_between_validations(config.trainer, data, trainer.world_size)

        # Only the first rank reads or writes the folder.
        folder = in_place or (claim_folder(self.task, config.run_dir) if is_first else Path("runs", self.task))
        rerun = self._rerun_config()
        history, checkpoints = History(folder / "metrics.csv"), RunCheckpoints(folder, rerun)
        tracking = WandbTracking(history, wandb, rerun, continues=in_place is not None)
        callbacks = [*shaping, history, tracking, checkpoints, *[ValidationPace()] * (epochs_apart == NEVER)]
        trainer = self._build_run_trainer(callbacks, folder, epochs_apart)
        with occupying(folder, is_new=in_place is None) if is_first else nullcontext(), checkpoints.signals:
            status = 1
            try:
                if is_first:
                    self._begin(folder, rerun)
                status = self._train(checkpoints)
                if is_first and not status:
                    self._finish(folder, checkpoints.best_path, history, tracking)
            finally:
                tracking.close(status)
        # A launcher kills all ranks when one fails, and the first may still be writing.
        return status if is_first else 0

    def _build_run_trainer(self, callbacks: list[Callback], folder: Path, epochs_apart: int | None) -> Trainer:
        given, tuning = self.config.trainer, self.config.init_from and not self.config.ckpt_path
        return self.build_trainer(
            [*callbacks, *[RunProgress()] * (given.enable_progress_bar is not False)],
            [SafeCheckpointIO()],
            check_val_every_n_epoch=epochs_apart,
            # The weights given are validated first, so that best.ckpt is never worse than they are.
            num_sanity_val_steps=-1 if tuning else given.num_sanity_val_steps,
            default_root_dir=given.default_root_dir or folder,
            precision=given.precision or usual_precision(self.trainer.strategy.root_device, self.model),
        )

    def _begin(self, folder: Path, rerun: dict[str, Any]) -> None:
        data, trainer = self.datamodule, self.trainer
        replace_text(folder / "config.yaml", yaml.safe_dump(rerun, sort_keys=False, allow_unicode=True))
        with replacing(folder / "split.csv") as draft:
            write_split(data.labelled.records, draft)
        slurm.mark_folder(folder, self.argv)
        sizes = len(data.records("train")), len(data.records("val"))
        device = trainer.strategy.root_device.type + f" in {trainer.precision}" * (trainer.precision != "32-true")
        log.info("Training on %d images and validating on %d, on %s, into %s", *sizes, device, folder)
        if (ranks := trainer.world_size) > 1:
            factor = self.model.lr_factor(ranks)
            log.info("%d ranks take %d pictures each; the rate is multiplied by %.3g.", ranks, data.batch_size, factor)

    def _train(self, checkpoints: RunCheckpoints) -> int:
        """Gives 0, or the exit status of a run that was told to stop."""
        is_first = self.trainer.is_global_zero
        try:
            with naming_trainer_mistakes():
                self.trainer.fit(self.model, self.datamodule, ckpt_path=self.config.ckpt_path)
            return 0
        except (DivergedError, WriteError):  # All ranks raise these together, and one reports.
            if is_first:
                raise
            return 2
        except (SystemExit, RuntimeError) as error:
            # A signal sent to every process also kills the loader's workers, and torch raises at that.
            if isinstance(error, RuntimeError) and not checkpoints.signals.number:
                raise
        cause = signal.Signals(checkpoints.signals.number or signal.SIGINT)
        if is_first:
            if cause.name == "SIGUSR1":
                slurm.requeue()
            resume = suggest(self.task, "fit", "--ckpt_path", checkpoints.last_path)
            log.warning("Stopped by %s.%s", cause.name, f" To continue: {resume}" * checkpoints.last_path.exists())
        return 128 + cause

    def _build_module(self) -> None:
        if self.checkpoint is None:
            self.build_model()
            return
        if self.config.ckpt_path is not None:
            refuse_changes(self.config, self.checkpoint, self.datamodule.root)
        self.follow_checkpoint(tuning=self.config.ckpt_path is None)
        given = self.config.model.as_dict()
        settled = {
            name: value for name, value in self.checkpoint["hyper_parameters"].items() if given.get(name, 0) is None
        }
        self.build_model(**settled | {"pretrained": False}).load_weights(self.config.ckpt_path or self.config.init_from)

    def _rerun_config(self) -> dict[str, Any]:
        """The options that repeat this run from any folder."""
        config = self.config.clone()
        for key in "init_from", "data.root", "data.split_file", "data.score_groups", "model.pretrained":
            if isinstance(config[key], str):
                config[key] = str(Path(config[key]).expanduser().resolve())
        plain = yaml.safe_load(self.parser.dump(config, skip_unset=False))
        return {name: value for name, value in plain.items() if name not in ("run_dir", "ckpt_path")}

    def _finish(self, folder: Path, best: Path, history: History, tracking: WandbTracking) -> None:
        if not best.exists():
            raise InputError(AT_ITS_LIMIT)
        data = self.datamodule
        module = type(self.model).load_from_checkpoint(best).to(self.trainer.strategy.root_device)
        module.score(data, "val")
        summary = write_results(folder, module, data, "val", history.seconds, history.rows)
        tracking.log_best(module, data, summary, best)
        if self.checkpoint and self.config.ckpt_path and self.trainer.global_step == self.checkpoint["global_step"]:
            log.warning("warning: %s", AT_ITS_LIMIT)
        elif self.config.init_from and not read_checkpoint(best)["global_step"]:
            log.warning(
                "warning: No validation beat the starting weights, so best.ckpt holds those. The tuned ones are in "
                "last.ckpt.\nTrain for longer, or lower --model.lr."
            )
        source: str | Path = "YOUR_IMAGES"
        if data.source.root is None:
            source = folder / "scenes"
            source.mkdir(exist_ok=True)
            for record in data.records("val")[:12]:
                shutil.copy(record.path, source)
        print(
            "Next:",
            suggest(self.task, "predict", "--weights", best, "--source", source, "--out", folder / "predictions"),
        )
