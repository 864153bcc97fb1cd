"""Which devices each of the trials that run at once may use."""

import os
from dataclasses import dataclass

import torch

from datamodules.errors import InputError


@dataclass(frozen=True)
class Slots:
    variables: list[dict[str, str]]
    """For each trial that runs at once, what joins its environment."""
    options: list[str]
    """`fit`'s, the same in every slot."""


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES must name them. A scheduler may have set it already, to numbers or to UUIDs."""
    count, listed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return [name.strip() for name in listed.split(",")][:count] if listed else [str(gpu) for gpu in range(count)]


def share_out(gpus: list[str], devices: int | str | list[int], parallel: int | None) -> Slots:
    """`devices` is `--trainer.devices`, for one trial. By default as many run at once as the GPUs have room for."""
    count = 1 if devices == "auto" else int(str(devices)) if str(devices).isdigit() else 0
    if gpus and count > len(gpus):
        raise InputError(f"--trainer.devices is {count} for each trial, but the GPUs here number {len(gpus)}.")
    variables: list[dict[str, str]] = [{}]
    if gpus and count:  # A list of devices, or -1 for all, is every trial's.
        starts = range(0, len(gpus) - count + 1, count)
        variables = [{"CUDA_VISIBLE_DEVICES": ",".join(gpus[start : start + count])} for start in starts]
    variables = [variables[place % len(variables)] for place in range(parallel or len(variables))]
    if len(variables) > 1 and "OMP_NUM_THREADS" not in os.environ:
        # Each process would otherwise start a thread for every core.
        threads = max(torch.get_num_threads() // (len(variables) * max(count, 1)), 1)
        variables = [each | {"OMP_NUM_THREADS": str(threads)} for each in variables]
    # In the trial's config.yaml too, so that a rerun does not take all the GPUs and so another batch size.
    return Slots(variables, ["--trainer.devices=1"] if gpus and devices == "auto" else [])
