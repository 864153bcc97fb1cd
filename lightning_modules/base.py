"""The LightningModule that all three tasks share: a trained network, its scores and its card."""

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Self

import torch

from blocks.build import build_network
from blocks.freezing import has_published_backbone
from datamodules.base import TaskDataModule
from datamodules.batches import Held
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.framing import Framing
from datamodules.geometry.suppression import USUAL_IOU, limit_for
from datamodules.memory import Memory
from datamodules.sources.classes import class_key
from datamodules.sources.images import PixelRule
from datamodules.sources.record import Split
from lightning_modules.checkpoint import FORMAT, KEY, card_of, memory_of, network_weights, read_checkpoint
from lightning_modules.ranks import gathered, refuse_unlike_sets
from lightning_modules.recipe import FROM_SCRATCH, Recipe
from lightning_modules.scoring.evaluation import Evaluation, evaluate, with_chosen_thresholds
from lightning_modules.scoring.matching import Outcome
from lightning_modules.scoring.running import outcomes_of
from lightning_modules.training import TrainingModule

log = logging.getLogger("overflight")


class TaskModule(TrainingModule):
    """Trains a network, and scores it exactly as a `Predictor` will run it.

    Args:
        monitor: The score that picks the best checkpoint.
        min_recall: Choose the highest threshold that reaches this recall on validation, and not the best F1.
        suppression_iou: Of two boxes of a class that overlap by more than this, the weaker goes. By default
            0.55, or more where the training labels overlap so much; for craters 0.4.
        scale_lr: On N devices, multiply the rate by √N, or for SGD by N. N counts up to 8.
        compression: The shape that pruning left. It comes from a checkpoint.
    """

    task: ClassVar[str]
    score_names: ClassVar[Sequence[str]]
    when_pretrained: ClassVar[dict[str, Any]]
    """The task's best `backbone_lr` and `freeze` for a pretrained backbone."""

    def __init__(
        self,
        blueprint: dict[str, Any],
        arguments: dict[str, Any],
        monitor: str,
        min_recall: float | None = None,
        suppression_iou: float | None = None,
        scale_lr: bool = True,
        compression: dict[str, Any] | None = None,
        **recipe: Any,
    ) -> None:
        """`blueprint` goes to `build_network`; `arguments` are the subclass's own, with `classes` and `channels`."""
        if monitor not in self.score_names:
            raise InputError(f"--model.monitor is {monitor!r}; choose from {', '.join(self.score_names)}.")
        for name, value in ("min_recall", min_recall), ("suppression_iou", suppression_iou):
            if value is not None and not 0 < value <= 1:
                raise InputError(f"--model.{name} is {value}; give a value above 0 and at most 1.")
        network = build_network(**blueprint, compression=compression)
        updates = Recipe(**recipe).settled(self.when_pretrained if has_published_backbone(network) else FROM_SCRATCH)
        super().__init__(network, updates, scale_lr)
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        own = {"monitor": monitor, "min_recall": min_recall, "suppression_iou": suppression_iou, "scale_lr": scale_lr}
        self.save_hyperparameters(arguments | own | {"compression": compression} | asdict(updates))
        self.blueprint, self.monitor, self.min_recall = blueprint, monitor, min_recall
        self.channels: int = arguments["channels"]
        size = blueprint["image_size"]
        classes = list(arguments.get("classes", [self.task]))
        self.card = Card(
            self.task, classes, PixelRule(self.channels), Framing(size, size), suppression_iou or USUAL_IOU
        )
        self.is_trained = False
        self.evaluation: Evaluation | None = None
        """Of the latest validation or test."""
        self._outcomes: dict[int, Outcome] = {}
        self._threshold_recall = min_recall
        self._origin: tuple[Card, Memory] | tuple[None, None] = None, None
        """How the weights saw their set."""

    @classmethod
    def from_weights(cls, path: str | os.PathLike[str], **changes: Any) -> Self:
        """A module to fine-tune: the checkpoint's network and options, with `changes` such as other `classes`."""
        module = cls(**read_checkpoint(path, cls.task)["hyper_parameters"] | changes)
        module.load_weights(path)
        return module

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        """Lightning's, except that it never runs code from the file."""
        kwargs.setdefault("weights_only", True)
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def load_weights(self, path: str | os.PathLike[str]) -> None:
        """Takes a checkpoint's weights. Where its classes differ, the output layers stay new."""
        checkpoint = read_checkpoint(path)
        weights, own = network_weights(checkpoint), self.network.state_dict()
        if _keys(card_of(checkpoint).classes) != _keys(self.card.classes):
            log.info("The classes differ from those of %s: the output layers start afresh.", path)
            outputs = self.network.output_layers()
            prefixes = tuple(f"{name}." for name, layer in self.network.named_modules() if layer in outputs)
            weights |= {name: tensor for name, tensor in own.items() if name.startswith(prefixes)}
        if _shapes(weights) != _shapes(own):
            raise InputError(
                f"The weights in {path} do not fit this network. They are of {checkpoint[KEY]['network']}.\n"
                "Leave out the --model options that change the network's shape, and use images with as many channels."
            )
        self.network.load_state_dict(weights)
        self.is_trained, self._origin = True, (card_of(checkpoint), memory_of(checkpoint))

    @property
    def compression(self) -> dict[str, Any] | None:
        return self.hparams["compression"]

    def reshaped(self, record: dict[str, Any], fresh: bool) -> None:
        """Notes that the network was pruned in place, and whether its weights were drawn anew."""
        # No layer is as it was pretrained, so all must train.
        unfrozen = FROM_SCRATCH if fresh else {"freeze": False}
        self.recipe = replace(self.recipe, **unfrozen)
        self.hparams.update(unfrozen, compression=record)
        self.is_trained &= not fresh
        self.network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def data(self) -> TaskDataModule:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, TaskDataModule):
            raise InputError(f"{type(self).__name__} needs its DataModule: call trainer.fit(model, datamodule).")
        return data

    def setup(self, stage: str) -> None:
        self._meet_data(fitting=stage == "fit")
        refuse_unlike_sets(self.trainer, self.data.labelled.records)
        if stage == "fit":
            self.seed = self.trainer.strategy.broadcast(self.seed)
            self.apply_freeze(self.channels)

    def on_fit_start(self) -> None:
        self.data.samples("train")  # The cache's room goes to these first, though a validation may come before them.

    def _meet_data(self, fitting: bool) -> None:
        """The DataModule reads its set as the weights saw theirs, and the card takes what the set decides."""
        data = self.data
        if not fitting:
            data.follow(*self._origin, scoring=self._origin[0] is not None)
        elif not data.resumes:
            data.follow(*self._origin, tuning=True)
        if _keys(data.classes) != _keys(self.card.classes) or data.channels != self.channels:
            raise InputError(
                f"The set has the classes {data.classes} in {data.channels}-channel images, but the module was built "
                f"for {self.card.classes} in {self.channels}.\nUse {type(self).__name__}.for_data(datamodule)."
            )
        self.card = replace(self.card, pixels=data.labelled.pixels, framing=data.framing)
        data.groups  # noqa: B018  (a wrong file is refused now, not after training)
        if fitting:
            if self.hparams["suppression_iou"] is None:
                labelled = ((record.boxes, record.labels) for record in data.records("train"))
                self.card = replace(self.card, suppression_iou=limit_for(labelled))
            self._origin = self.card, data.memory()

    @classmethod
    def for_data(cls, data: TaskDataModule, **options: Any) -> Self:
        """A module for the set's classes, channels and input size."""
        return cls(**cls.data_arguments(data) | options)

    @classmethod
    def data_arguments(cls, data: TaskDataModule) -> dict[str, Any]:
        return {"channels": data.channels, "image_size": data.image_size}

    def validation_step(self, batch: Held, batch_idx: int) -> None:
        outcomes = outcomes_of(self.network, self.card, list(batch.samples.values()))
        self._outcomes |= dict(zip(batch.samples, outcomes, strict=True))

    test_step = validation_step

    def on_validation_start(self) -> None:
        self._outcomes = {}
        self.refuse_if_diverged()

    on_test_start = on_validation_start

    @property
    def is_candidate(self) -> bool:
        """Whether the weights being validated may become a fit's best.

        So may trained weights that a fit starts from, if its sanity check takes every batch.
        """
        if self.trainer.sanity_checking:
            return self.is_trained and self.trainer.num_sanity_val_steps == math.inf
        return self.trainer.state.fn == "fit"

    def on_validation_epoch_end(self) -> None:
        outcomes, fitting = gathered(self.trainer, self._outcomes), self.is_candidate
        if self.trainer.sanity_checking and not fitting:
            return
        if fitting or self.min_recall != self._threshold_recall:
            self.card = with_chosen_thresholds(self.card, outcomes, self.min_recall)
            self._threshold_recall = self.min_recall
        scores = self._log_scores("val", outcomes)
        if fitting:
            self.is_trained = True
            self.plateau.observe(scores[self.monitor], self.current_epoch, self.recipe.plateau_epochs)

    def on_test_epoch_end(self) -> None:
        self._log_scores("test", gathered(self.trainer, self._outcomes))

    def score(self, data: TaskDataModule, split: Split) -> Evaluation:
        """Scores at the stored thresholds, in this process and with no Trainer. `data` is framed as the model was."""
        cache = data.samples(data.scored_split(split))
        self.eval()
        chunks = (
            range(start, min(start + data.batch_size, len(cache))) for start in range(0, len(cache), data.batch_size)
        )
        outcomes = [outcome for chunk in chunks for outcome in outcomes_of(self.network, self.card, cache.get(chunk))]
        self.evaluation = evaluate(self.card, outcomes, self.network.finds_objects, data.groups)
        return self.evaluation

    def _log_scores(self, split: str, outcomes: list[Outcome]) -> dict[str, float]:
        self.evaluation = evaluate(self.card, outcomes, self.network.finds_objects, self.data.groups)
        scores = self.evaluation.scores
        if self.monitor not in scores:
            raise InputError(f"This network has no {self.monitor}; set --model.monitor to one of {', '.join(scores)}.")
        self.log_dict({f"{split}/{name}": score for name, score in scores.items()}, sync_dist=True, reduce_fx="max")
        return scores

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.refuse_if_diverged()
        # The checkpoint has every weight, so opening it must fetch none.
        checkpoint["hyper_parameters"] = dict(self.hparams) | {"pretrained": False}
        checkpoint[KEY] = (self._origin[1] or {}) | {
            "format": FORMAT,
            "network": self.blueprint | {"pretrained": False, "compression": self.compression},
            "card": self.card.as_plain(),
            "schedule": self.schedule_state(),
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        card = card_of(checkpoint)
        self.card = replace(card, suppression_iou=self.hparams["suppression_iou"] or card.suppression_iou)
        self.is_trained, self._origin = True, (card, memory_of(checkpoint))
        self._threshold_recall = checkpoint["hyper_parameters"]["min_recall"]
        self.load_schedule_state(checkpoint[KEY]["schedule"])
        if self._trainer is not None:
            # A Trainer given `ckpt_path` loads it after `setup`, but before it asks for any batch.
            fitting = self.trainer.state.fn == "fit"
            if fitting:
                self.resume_from(checkpoint)
                self.data.follow(*self._origin)
            self._meet_data(fitting)


def _shapes(state: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in state.items()}


def _keys(classes: Sequence[str]) -> list[str]:
    return [class_key(name) for name in classes]
