"""LightningCLI with presets, and with a checkpoint's options below the user's rather than above them."""

import argparse
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from jsonargparse import Namespace
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.utilities.warnings import PossibleUserWarning

import datamodules
import lightning_modules
from callbacks.allocator import keep_freed_memory
from datamodules.base import TaskDataModule
from datamodules.errors import InputError
from experiments.cli import COMMANDS
from experiments.commands.given_options import PlainParser, parse_options
from experiments.training.launch import check_launch, launched_options
from experiments.training.layers import FROM_THE_DATA
from experiments.training.own_split import refuse_new_split
from experiments.training.run_folder import refuse_if_taken
from lightning_modules.base import TaskModule
from lightning_modules.checkpoint import card_of, memory_of

TRAINER_DEFAULTS = {"logger": False, "enable_model_summary": False, "num_sanity_val_steps": 0}


class Parser(PlainParser, LightningArgumentParser):
    """Lightning's, with our messages."""


class TaskCLI(LightningCLI):
    """Only parses. A command gives the `layers` under the user's options, and builds in its own order."""

    datamodule: TaskDataModule
    model: TaskModule
    trainer_overrides: ClassVar[dict[str, Any]] = {}

    def __init__(self, task: str, command: str, argv: list[str]) -> None:
        self.task, self.argv = task, argv
        self.checkpoint: dict[str, Any] | None = None
        _quieten_lightning()
        keep_freed_memory()
        super().__init__(
            getattr(lightning_modules, f"{task.title()}Module"),
            getattr(datamodules, f"{task.title()}DataModule"),
            save_config_callback=None,
            trainer_defaults=TRAINER_DEFAULTS | self.trainer_overrides,
            seed_everything_default=0,
            parser_class=Parser,
            parser_kwargs={"prog": f"overflight {task} {command}", "description": COMMANDS[command]},
            args=argv,
            run=False,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def add_core_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--run_dir", type=str | None, help="The folder to write. By default runs/<task>/<time>.")
        self.add_command_arguments(parser)
        parser.add_class_arguments(self._datamodule_class, "data")  # type: ignore[arg-type]
        parser.add_class_arguments(self._model_class, "model", skip=set(FROM_THE_DATA))  # type: ignore[arg-type]
        parser.add_lightning_class_args(Trainer, "trainer")
        parser.set_defaults({f"trainer.{name}": value for name, value in self.trainer_defaults.items()})

    def add_command_arguments(self, parser: LightningArgumentParser) -> None:
        raise NotImplementedError

    def layers(self, given: Namespace) -> list[dict[str, Any]]:
        """`given` holds the defaults and the user's own options."""
        raise NotImplementedError

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        # Files go first wherever they were typed, so that a flag always beats them.
        sorter = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        sorter.add_argument("--config", "-c", action="append", default=[])
        files, flags = sorter.parse_known_args(args)
        ordered = [*(f"--config={path}" for path in files.config), *flags]
        config = parser.get_defaults()
        for layer in self.layers(
            parser.parse_args([word for word in ordered if not word.startswith("--print_config")])
        ):
            config = parser.parse_object(layer, config)
        self.config = parse_options(parser, ordered, namespace=config)
        if not 0 <= (self.config.seed_everything or 0) < 2**32:
            raise InputError(f"--seed_everything is {self.config.seed_everything}; give 0 to {2**32 - 1}.")
        if self.config.data.root is not None:
            self.config.data.root = str(self.config.data.root)

    def instantiate_classes(self) -> None:
        """The module needs the set's classes, so the commands build one after the other."""

    def refuse_taken_folder(self) -> None:
        if self.config.run_dir is not None:
            refuse_if_taken(Path(self.config.run_dir).expanduser())

    def build_data(self) -> TaskDataModule:
        options = self.config.data.as_dict()
        augment = getattr(datamodules, f"{self.task.title()}Augment")(**options.pop("augment"))
        self.datamodule = self._datamodule_class(augment=augment, **options)  # type: ignore[assignment, call-arg]
        return self.datamodule

    def follow_checkpoint(self, *, scoring: bool = False, tuning: bool = False) -> None:
        assert self.checkpoint is not None
        memory = memory_of(self.checkpoint)
        refuse_new_split(self.datamodule, memory)
        self.datamodule.follow(card_of(self.checkpoint), memory, scoring=scoring, tuning=tuning)

    def build_model(self, **changes: Any) -> TaskModule:
        self.model = self._model_class.for_data(self.datamodule, **self.config.model.as_dict() | changes)  # type: ignore[union-attr]
        return self.model

    def build_trainer(self, callbacks: list[Callback], plugins: list[Any], **changes: Any) -> Trainer:
        # The whole parser would build a module as well, from its defaults, and download weights for it.
        parser = Parser()
        parser.add_lightning_class_args(Trainer, "trainer")
        with naming_trainer_mistakes(ValueError, TypeError, ImportError):
            options = parser.instantiate(Namespace(trainer=self.config.trainer)).trainer.as_dict() | changes
            for name, ours in ("callbacks", callbacks), ("plugins", plugins):
                theirs = options[name] or []
                options[name] = [*(theirs if isinstance(theirs, list) else [theirs]), *ours]
            self.trainer = Trainer(**launched_options(options))
        check_launch(self.trainer)
        return self.trainer


@contextmanager
def naming_trainer_mistakes(*others: type[Exception]) -> Iterator[None]:
    """Lightning checks some options only once it has the loaders."""
    mistakes: tuple[type[Exception], ...] = MisconfigurationException, *others
    try:
        yield
    except mistakes as error:
        raise InputError(f"A --trainer option is wrong: {error}") from error


def _quieten_lightning() -> None:
    """Its tips advertise hosted services, and its advice on loader workers does not hold for images in memory."""
    for name in "lightning.pytorch", "lightning.fabric":
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
