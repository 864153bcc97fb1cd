"""Training and batched inference on a GPU, in images a second, on generated scenes.

python benchmarks/gpu.py
"""

import argparse
import logging
import statistics
import time
import warnings

import numpy as np
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from blocks.runner import run_network
from callbacks import EMA
from datamodules import BridgeDataModule
from lightning_modules import BridgeModule

SIDE, WARM_STEPS, TIMED_STEPS = 416, 15, 60


def training_rate(data: BridgeDataModule, precision: str) -> float:
    """Whole steps of a Trainer: loading, augmentation, loss, optimiser and average."""
    clock = {}

    def read_clock(trainer: Trainer, *_: object) -> None:
        if trainer.global_step in (WARM_STEPS, WARM_STEPS + TIMED_STEPS):
            torch.cuda.synchronize()
            clock[trainer.global_step] = time.perf_counter()

    Trainer(
        accelerator="cuda",
        devices=1,
        precision=precision,
        max_steps=WARM_STEPS + TIMED_STEPS,
        limit_val_batches=0,
        callbacks=[EMA(), LambdaCallback(on_train_batch_end=read_clock)],
        **dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False),
    ).fit(BridgeModule.for_data(data, pretrained=False, freeze=True), data)
    return TIMED_STEPS * data.batch_size / (clock[WARM_STEPS + TIMED_STEPS] - clock[WARM_STEPS])


def inference_rate(batch_size: int) -> float:
    """From uint8 on the host to decoded outputs on the host."""
    network = BridgeModule(pretrained=False).network.cuda().eval()
    images = np.random.default_rng(0).integers(256, size=(batch_size, SIDE, SIDE, 3), dtype=np.uint8)
    times = []
    for _ in range(30):
        start = time.perf_counter()
        run_network(network, images)
        times.append(time.perf_counter() - start)
    return batch_size / statistics.median(times[5:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=[16, 64])
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    scenes = BridgeDataModule(image_size=SIDE)
    for scenes.batch_size in parser.parse_args().batch_sizes:
        rates = {f"train {precision}": training_rate(scenes, precision) for precision in ("32", "bf16-mixed")}
        rates["inference"] = inference_rate(scenes.batch_size)
        print(
            f"batch {scenes.batch_size}:", ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items()), flush=True
        )
