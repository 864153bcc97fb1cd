"""Training and batched inference on one GPU beside YOLO26n and YOLO11n, in images a second, on generated scenes.

Each trains by its own recipe: ours on crops of 256², the peers on 416² in bfloat16.

pip install ".[peers]" && python benchmarks/gpu.py
"""

import argparse
import logging
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import peer
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from timing import SIDE, spread

from callbacks import EMA
from datamodules import BridgeDataModule
from datamodules.geometry.scanning import scan
from datamodules.sources.scenes import write_demo
from experiments.inference.runtimes import open_model
from lightning_modules import BridgeModule

PEERS, EPOCHS = ("yolo26n", "yolo11n"), 5
"""Of the epochs, the first warms up, and the peer validates in the last."""


def our_epochs(data: BridgeDataModule, device: str, checkpoint: Path) -> list[float]:
    """Seconds of whole epochs of a Trainer: loading, augmentation, loss, optimiser and average."""
    clock = []

    def read_clock(*_: object) -> None:
        getattr(torch, device).synchronize()
        clock.append(time.perf_counter())

    trainer = Trainer(
        accelerator=device,
        devices=1,
        max_epochs=EPOCHS,
        limit_val_batches=0,
        callbacks=[EMA(), LambdaCallback(on_train_start=read_clock, on_train_epoch_end=read_clock)],
        **dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False),
    )
    trainer.fit(BridgeModule.for_data(data, pretrained=False, freeze=True), data)
    trainer.save_checkpoint(checkpoint)
    return [end - start for start, end in pairwise(clock)]


def call_seconds(call: Callable[[], object], calls: int) -> list[float]:
    times = []
    for _ in range(calls + 3):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times[3:]


def inference(data: BridgeDataModule, device: str, checkpoint: Path, calls: int) -> dict[str, list[float]]:
    """Seconds for a batch, from uint8 images on the host to suppressed boxes on the host."""
    size = data.batch_size
    pictures = data.samples("train").get(range(size))
    run, card = open_model(checkpoint, device=device)
    jobs = {"Overflight": lambda: scan(run, pictures, card.framing, card.suppression_iou, 0.25, size)}
    images = [np.ascontiguousarray(picture.pixels) for picture in pictures]
    options = {"imgsz": SIDE, "batch": size, "device": device, "quantize": 16 if device == "cuda" else 32}
    for name in PEERS:
        model = peer.YOLO(f"{name}.yaml")
        jobs[name] = lambda model=model: [found.boxes.data.cpu() for found in model.predict(images, **options)]
    return {name: call_seconds(job, calls) for name, job in jobs.items()}


def report(work: str, images: int, seconds: dict[str, list[float]]) -> None:
    best = min(statistics.median(seconds[name]) for name in PEERS)
    for name, times in seconds.items():
        rates = spread([images / each for each in times], 0)
        print(f"| {work} | {name} | {rates} | {best / statistics.median(times):.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch_sizes", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--images", type=int, default=800, help="How many scenes are generated.")
    parser.add_argument("--calls", type=int, default=20, help="How many batches of inference are timed.")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu is for trying this script.")
    given = parser.parse_args()
    if given.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit(print("There is no GPU, so nothing was measured."))
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    print(torch.cuda.get_device_name() if given.device == "cuda" else "CPU", "with torch", torch.__version__)
    print("\n| Work | Program | Images a second | Times as fast as the best peer |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        root, checkpoint = Path(scratch) / "set", Path(scratch) / "model.ckpt"
        write_demo("bridge", root, given.images, size=SIDE)
        for batch in given.batch_sizes:
            data = BridgeDataModule(root, image_size=SIDE, batch_size=batch)
            epochs = {"Overflight": our_epochs(data, given.device, checkpoint)}
            epochs |= {name: peer.epoch_seconds(name, str(root), EPOCHS, given.device, batch, False) for name in PEERS}
            warm = {name: seconds[1:-1] for name, seconds in epochs.items()}
            report(f"Training, batch {batch}", len(data.records("train")), warm)
            report(f"Inference, batch {batch}", batch, inference(data, given.device, checkpoint, given.calls))
