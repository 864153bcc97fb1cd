"""Reading our checkpoints. Imports no Lightning, so that `predict` starts sooner.

Beside Lightning's own entries a checkpoint has one of plain values, `overflight`: `format`; `network`, the arguments
of `build_network`; `card`; `schedule`; and of its set, the keys of `Memory`.
"""

import os
from pathlib import Path
from typing import Any

import torch

from blocks.build import build_network
from blocks.network import Network
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.memory import MEMORY_KEYS, Memory

KEY = "overflight"
FORMAT = 1


def read_checkpoint(path: str | os.PathLike[str], task: str | None = None) -> dict[str, Any]:
    """Never runs code from the file. With `task`, a model of another task is refused."""
    path = Path(path).expanduser()
    fix = "Give the best.ckpt or last.ckpt in a run's folder."
    if not path.is_file():
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. {fix}")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged archive or pickle can raise nearly anything.
        raise InputError(f"{path} is damaged or is not a checkpoint ({type(error).__name__}). {fix}") from error
    if not isinstance(checkpoint, dict) or KEY not in checkpoint:
        raise InputError(f"{path} was not written by Overflight. {fix}")
    if checkpoint[KEY]["format"] > FORMAT:
        raise InputError(
            f"{path} was written by a later Overflight (format {checkpoint[KEY]['format']}). Upgrade to open it."
        )
    if task is not None and (own := checkpoint[KEY]["card"]["task"]) != task:
        raise InputError(f"{path} is a {own} model, not a {task} model. Use `python -m experiments.{own}`.")
    return checkpoint


def card_of(checkpoint: dict[str, Any]) -> Card:
    return Card.from_plain(checkpoint[KEY]["card"])


def memory_of(checkpoint: dict[str, Any]) -> Memory:
    return {name: checkpoint[KEY][name] for name in MEMORY_KEYS}


def network_weights(checkpoint: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {name.removeprefix("network."): weights for name, weights in checkpoint["state_dict"].items()}


def load_network(path: str | os.PathLike[str], task: str | None = None) -> tuple[Network, Card]:
    """The trained network, on the CPU and in eval mode, and its card."""
    checkpoint = read_checkpoint(path, task)
    network = build_network(**checkpoint[KEY]["network"])
    network.load_state_dict(network_weights(checkpoint))
    return network.to(memory_format=torch.channels_last).eval(), card_of(checkpoint)  # type: ignore[call-overload]
