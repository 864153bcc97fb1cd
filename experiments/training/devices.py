"""Whether the GPU can be used, and in which precision."""

import logging
import os
import shutil
import subprocess
from pathlib import Path
from typing import Literal

import torch
from jsonargparse import Namespace
from lightning import Trainer

from blocks.compression.cost import cost_of
from datamodules.errors import InputError
from lightning_modules.base import TaskModule

log = logging.getLogger("overflight")
MIXED_FROM_GFLOPS = 2.5
"""For one image. The default networks lie below, and wait for the host in any precision; the papers' lie above."""
PCI_DEVICES = Path("/sys/bus/pci/devices")
NVIDIA, DISPLAY_CLASS = "0x10de", "0x03"


def check_device(trainer: Trainer, options: Namespace) -> None:
    device = trainer.strategy.root_device
    if options.sync_batchnorm and trainer.world_size > 1 and device.type != "cuda":
        raise InputError("--trainer.sync_batchnorm needs GPUs. Leave it out.")
    if device.type == "cuda":
        try:  # A GPU is counted even if its driver is too old, or torch has no kernels for it.
            torch.ones(1, device=device).sum().item()
        except RuntimeError as error:
            raise InputError(
                f"The GPU {device} cannot be used: {str(error).splitlines()[0]}\n"
                "Install the build of torch that suits it and its driver, or give --trainer.accelerator cpu."
            ) from error
    elif options.accelerator == "auto" and trainer.local_rank == 0 and (cause := _why_no_gpu()):
        log.warning("warning: This machine has an NVIDIA GPU, but %s. Running on the CPU, which is far slower.", cause)


def usual_precision(device: torch.device, module: TaskModule) -> Literal["bf16-mixed", "16-mixed"] | None:
    """None is float32."""
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (7, 0):  # no tensor cores
        return None
    if cost_of(module.network, module.channels, module.card.framing.image_size).gflops < MIXED_FROM_GFLOPS:
        return None
    return "bf16-mixed" if torch.cuda.get_device_capability(device) >= (8, 0) else "16-mixed"


def _why_no_gpu() -> str | None:
    if not _has_nvidia_gpu():
        return None
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA; install a CUDA build"
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return f"torch finds none with CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r}"
    return f"torch cannot reach it; it needs a driver for CUDA {torch.version.cuda}, and a container needs --gpus"


def _has_nvidia_gpu() -> bool:
    """The bus shows one that has no driver; nvidia-smi, one on Windows or in WSL."""
    for vendor in PCI_DEVICES.glob("*/vendor"):
        if vendor.read_text().strip() == NVIDIA and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS):
            return True
    lister = shutil.which("nvidia-smi")
    return lister is not None and subprocess.run([lister, "-L"], capture_output=True).stdout.startswith(b"GPU")
