"""A checkpoint as a function from numpy to numpy."""

from functools import partial
from pathlib import Path

import torch

from blocks.export.folding import fold_batch_norms
from blocks.runner import run_network
from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.search import Run
from lightning_modules.checkpoint import load_network


def load_checkpoint(path: Path, device: str | None, task: str | None) -> tuple[Run, Card]:
    network, card = load_network(path, task)
    fold_batch_norms(network, card.pixels.channels)
    return partial(run_network, network.to(choose_device(device))), card


def choose_device(name: str | None) -> torch.device:
    """The named device, or the best one present. That is tried too: torch counts a GPU that it has no kernels for."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.ones(1, device=name).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, NotImplementedError, ImportError) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(
            f"--device {name} cannot be used: {cause}.\nGive another: cpu, cuda, cuda:N or mps."
        ) from error
