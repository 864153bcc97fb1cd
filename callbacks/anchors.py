"""Anchors fitted to the training boxes."""

import logging
from typing import Any

import torch
from lightning import Callback, Trainer

from blocks.detection.anchors import fit_anchors

log = logging.getLogger("overflight")


class FitAnchors(Callback):
    """Fits a YOLO head's anchors before its first training. Other heads, and trained ones, are left alone.

    Args:
        enabled: False keeps the published anchors.
    """

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled

    def on_fit_start(self, trainer: Trainer, pl_module: Any) -> None:
        if not self.enabled or pl_module.is_trained or trainer.ckpt_path is not None:
            return
        if fit_anchors(pl_module.network, torch.from_numpy(pl_module.data.training_sizes()), seed=0):
            log.info("Anchors were fitted to the training boxes.")
