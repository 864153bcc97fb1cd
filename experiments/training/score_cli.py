"""What `validate` and `test` share."""

import time
import warnings
from typing import Any, Literal

from jsonargparse import Namespace
from lightning.pytorch.cli import LightningArgumentParser

from callbacks.checkpoints import SafeCheckpointIO
from datamodules.errors import InputError
from experiments.training.devices import check_device
from experiments.training.layers import checkpoint_layer
from experiments.training.results import write_results
from experiments.training.run_folder import claim_folder
from experiments.training.task_cli import TaskCLI, naming_trainer_mistakes
from lightning_modules.checkpoint import read_checkpoint


class ScoreCLI(TaskCLI):
    def add_command_arguments(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--ckpt_path", type=str | None, help="The checkpoint to score.")

    def layers(self, given: Namespace) -> list[dict[str, Any]]:
        if given.ckpt_path is None:
            raise InputError("Give the checkpoint to score: --ckpt_path runs/.../best.ckpt")
        self.checkpoint = read_checkpoint(given.ckpt_path, self.task)
        return [checkpoint_layer(self.checkpoint, given.data.root, tuning=False)]

    def score(self, split: Literal["val", "test"]) -> None:
        started = time.monotonic()
        if self.config.trainer[f"limit_{split}_batches"] == 0:
            raise InputError(f"--trainer.limit_{split}_batches is 0, so nothing would be scored.")
        trainer = self.build_trainer([], [SafeCheckpointIO()], enable_checkpointing=False, enable_progress_bar=False)
        check_device(trainer, self.config.trainer)
        if trainer.is_global_zero:
            self.refuse_taken_folder()
        data = self.build_data()
        self.follow_checkpoint(scoring=True)
        data.scored_split(split)
        module = self.build_model(pretrained=False)
        module.load_weights(self.config.ckpt_path)
        # Lightning would ask for the callbacks that trained a last.ckpt, of which scoring needs none.
        warnings.filterwarnings("ignore", message="Be aware that when using `ckpt_path`")
        run = trainer.validate if split == "val" else trainer.test
        with naming_trainer_mistakes():
            run(module, datamodule=data, ckpt_path=self.config.ckpt_path, verbose=False)
        if trainer.is_global_zero:
            folder = claim_folder(self.task, self.config.run_dir)
            write_results(folder, module.to(trainer.strategy.root_device), data, split, time.monotonic() - started, [])
