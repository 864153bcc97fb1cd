"""`fit`: train, and leave a run's folder."""

import logging
import shutil
from pathlib import Path
from typing import Any, ClassVar

import yaml
from jsonargparse import Namespace
from lightning.pytorch.cli import LightningArgumentParser

from callbacks.anchors import FitAnchors
from callbacks.checkpoints import RunCheckpoints, SafeCheckpointIO
from callbacks.ema import EMA
from callbacks.files import replacing
from callbacks.history import History
from callbacks.pace import NEVER, ValidationPace
from callbacks.progress_bar import RunProgress
from callbacks.pruning import Pruning
from datamodules.errors import InputError
from datamodules.sources.splits import write_split
from experiments.training.layers import checkpoint_layer, preset_layer, preset_names, resumed_layer
from experiments.training.length import epochs_between_validations, set_length
from experiments.training.results import suggest, write_results
from experiments.training.resuming import folder_to_continue, refuse_changes
from experiments.training.run_folder import claim_folder, release_if_empty
from experiments.training.task_cli import TaskCLI
from lightning_modules.checkpoint import KEY, read_checkpoint

log = logging.getLogger("overflight")
CALLBACK_OPTIONS = {"pruning": Pruning, "anchors": FitAnchors, "ema": EMA}


def main(task: str, argv: list[str]) -> int:
    FitCLI(task, "fit", argv).fit()
    return 0


class FitCLI(TaskCLI):
    trainer_overrides: ClassVar[dict[str, Any]] = {"check_val_every_n_epoch": None}

    def add_command_arguments(self, parser: LightningArgumentParser) -> None:
        presets = ", ".join(preset_names(self.task))
        parser.add_argument("--preset", type=str | None, help=f"One of {presets}. Without --data.root it is demo.")
        parser.add_argument("--ckpt_path", type=str | None, help="A run's last.ckpt, to continue that run.")
        parser.add_argument("--init_from", type=str | None, help="A checkpoint to fine-tune, also to other classes.")
        for key, callback in CALLBACK_OPTIONS.items():
            parser.add_class_arguments(callback, key)

    def layers(self, given: Namespace) -> list[dict[str, Any]]:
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
        resumed = resumed_layer(self.checkpoint) if given.ckpt_path else {}
        return [preset_layer(self.task, given.preset or "default"), remembered, resumed]

    def fit(self) -> None:
        config = self.config
        in_place = folder_to_continue(config)
        # Later ranks find the folder taken by the first, so the Trainer is asked who is who before anything else.
        trainer = self.build_trainer([], [], check_val_every_n_epoch=1)
        if trainer.is_global_zero and in_place is None:
            self.refuse_taken_folder()
        callbacks = [callback(**config[key].as_dict()) for key, callback in CALLBACK_OPTIONS.items()]
        data = self.build_data()
        self._build_module()
        set_length(config.trainer, data, trainer.world_size)
        epochs_apart = epochs_between_validations(config.trainer, data)

        folder = in_place or (claim_folder(self.task, config.run_dir) if trainer.is_global_zero else Path())
        rerun = self._rerun_config()
        history, checkpoints = History(folder / "metrics.csv"), RunCheckpoints(folder, rerun)
        callbacks += [history, checkpoints, *[RunProgress()] * (config.trainer.enable_progress_bar is not False)]
        callbacks += [ValidationPace()] * (epochs_apart == NEVER)
        trainer = self.build_trainer(callbacks, [SafeCheckpointIO()], check_val_every_n_epoch=epochs_apart)
        if trainer.is_global_zero:
            with replacing(folder / "config.yaml") as draft:
                draft.write_text(yaml.safe_dump(rerun, sort_keys=False, allow_unicode=True), encoding="utf-8")
            write_split(data.labelled.records, folder / "split.csv")
        sizes = len(data.records("train")), len(data.records("val"))
        log.info(
            "Training on %d images and validating on %d, on %s, into %s",
            *sizes,
            trainer.strategy.root_device.type,
            folder,
        )

        try:
            trainer.fit(self.model, data, ckpt_path=config.ckpt_path)
        except SystemExit:  # Lightning's answer to Ctrl-C and SIGTERM
            if trainer.is_global_zero and checkpoints.last_path.exists():
                print("To continue:", suggest(self.task, "fit", "--ckpt_path", checkpoints.last_path))
            raise KeyboardInterrupt from None
        finally:
            if trainer.is_global_zero:
                release_if_empty(folder)
        if trainer.is_global_zero:
            self._finish(folder, checkpoints.best_path, history)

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

    def _finish(self, folder: Path, best: Path, history: History) -> None:
        if not best.exists():
            raise InputError("That run has reached its limit. To lengthen it, raise --trainer.max_epochs or its like.")
        data = self.datamodule
        module = type(self.model).load_from_checkpoint(best).to(self.trainer.strategy.root_device)
        module.score(data, "val")
        write_results(folder, module, data, "val", history.seconds, history.rows)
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
