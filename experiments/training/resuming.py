"""What may change when a run goes on, and where it does."""

from pathlib import Path
from typing import Any

from jsonargparse import Namespace

from datamodules.errors import InputError
from datamodules.memory import is_own_set
from experiments.training.layers import resumed_layer
from lightning_modules.checkpoint import memory_of

MAY_CHANGE = "lr", "backbone_lr", "final_lr", "schedule", "clip_norm", "min_recall", "pretrained"
"""The module's options that neither the weights, the optimiser's state nor the best score depend on."""


def folder_to_continue(config: Namespace) -> Path | None:
    if config.ckpt_path is None:
        return None
    path = Path(config.ckpt_path).expanduser()
    elsewhere = config.run_dir and Path(config.run_dir).expanduser().resolve() != path.parent.resolve()
    return path.parent if path.name == "last.ckpt" and not elsewhere else None


def refuse_changes(config: Namespace, checkpoint: dict[str, Any], root: Path) -> None:
    began = resumed_layer(checkpoint) or {"model": checkpoint["hyper_parameters"]}
    changed = [
        f"--{section}.{name}"
        for section in ("model", "pruning")
        for name, value in config[section].as_dict().items()
        if name not in MAY_CHANGE and value != began.get(section, {}).get(name, value)
    ]
    if not is_own_set(memory_of(checkpoint), root):
        changed.append("--data.root")
    if changed:
        raise InputError(
            f"A run cannot go on with another {' or '.join(changed)}.\n"
            f"Start a new one from its weights: --init_from {config.ckpt_path}"
        )
