"""What may change when a run goes on, and where it does."""

from pathlib import Path
from typing import Any

from jsonargparse import Namespace

from datamodules.errors import InputError
from datamodules.memory import is_own_set
from experiments.training.layers import resumed_layer
from experiments.training.run_folder import RUN_FILES
from lightning_modules.checkpoint import KEY, memory_of

MAY_CHANGE = "lr", "backbone_lr", "final_lr", "schedule", "clip_norm", "min_recall", "pretrained", "scale_lr"
"""The module's options that neither the weights, the optimiser's state nor the best score depend on."""
NO_LIMITS = {"max_epochs": None, "max_steps": -1, "max_time": None}


def limits_layer(given: Namespace, checkpoint: dict[str, Any]) -> dict[str, Any]:
    """A finished run that is given a new limit drops its old ones, which would end it again at once."""
    began = resumed_layer(checkpoint).get("trainer", {})
    is_new = any(given.trainer[name] not in (none, began.get(name)) for name, none in NO_LIMITS.items())
    return {"trainer": NO_LIMITS} if is_new and checkpoint[KEY]["schedule"]["progress"] >= 1 else {}


def folder_to_continue(config: Namespace) -> Path | None:
    if config.ckpt_path is None:
        return None
    path = Path(config.ckpt_path).expanduser()
    elsewhere = config.run_dir and Path(config.run_dir).expanduser().resolve() != path.parent.resolve()
    # A checkpoint may have been copied among the user's own files. Every run's folder has a split.csv.
    is_foreign = not path.with_name("split.csv").exists() and any(
        path.with_name(name).exists() for name in RUN_FILES if not name.endswith(".ckpt")
    )
    return path.parent if path.name == "last.ckpt" and not elsewhere and not is_foreign else None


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
    if config.data.image_size not in (None, memory_of(checkpoint)["data"]["image_size"]):
        changed.append("--data.image_size")  # The best score so far is of the old size.
    if 0 < (config.trainer.max_epochs or 0) <= checkpoint["epoch"]:
        raise InputError(
            f"--trainer.max_epochs is {config.trainer.max_epochs}, but that run has reached epoch "
            f"{checkpoint['epoch'] + 1}. Give the total, not the number to add."
        )
    if changed:
        raise InputError(
            f"A run cannot go on with another {' or '.join(changed)}.\n"
            f"Start a new one from its weights: --init_from {config.ckpt_path}"
        )
