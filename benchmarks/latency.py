"""Networks alone in ONNX Runtime, at batch 1 in float32, turn by turn. Ours are the graphs that `export` writes."""

import contextlib
import io
import statistics
import tempfile
import time
import warnings

import numpy as np
import peer
import segmentation_models_pytorch as smp
import torch
from timing import SIDE, spread

from blocks.export.tracing import traced
from experiments.inference.runtimes.cores import usable_cores
from experiments.inference.runtimes.onnxruntime_runtime import open_session
from experiments.training.layers import preset_layer
from lightning_modules import BridgeModule, CraterModule

ROUNDS = 25


def as_if_trained(network: torch.nn.Module) -> torch.nn.Module:
    """The exporter would merge the equal biases of an untrained network."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(layer.bias)
    return network.eval()


def exported(kind: type[BridgeModule | CraterModule], **options: object) -> bytes:
    module = kind(pretrained=False, **options)
    return traced(as_if_trained(module.network), module.channels, "images").SerializeToString()


def smp_unet() -> bytes:
    file, network = io.BytesIO(), as_if_trained(smp.Unet("resnet18", encoder_weights=None, in_channels=1))
    torch.onnx.export(network, (torch.rand(1, 1, SIDE, SIDE),), file, dynamo=False, opset_version=17)
    return file.getvalue()


def milliseconds(models: dict[str, bytes]) -> dict[str, list[float]]:
    """Each round's median."""
    sessions = {name: open_session(model, "cpu", usable_cores()) for name, model in models.items()}
    medians: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(ROUNDS):
        for name, session in sessions.items():
            (slot,) = session.get_inputs()
            feed, times = {slot.name: np.random.default_rng(0).random((1, slot.shape[1], SIDE, SIDE), np.float32)}, []
            while sum(times) < 0.05:
                start = time.perf_counter()
                session.run(None, feed)
                times.append(time.perf_counter() - start)
            medians[name].append(1000 * statistics.median(times))
    return medians


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        detectors = {name: peer.export(name.lower()).read_bytes() for name in ("YOLO26n", "YOLO11n", "YOLOv5n")}
    detectors |= {
        "default": exported(BridgeModule),
        "large": exported(BridgeModule, **preset_layer("bridge", "large")["model"]),
    }
    detectors |= {name: exported(BridgeModule, architecture=name) for name in ("mma_yolov5", "yolov5s")}
    segmenters = {"smp U-Net, ResNet-18": smp_unet(), "crater default": exported(CraterModule)}
    for name, p, depthwise in ("U-Net P1", 1, False), ("U-Net P4", 4, False), ("U-Net DS_P4", 4, True):
        segmenters[name] = exported(CraterModule, architecture="unet", p=p, depthwise=depthwise)

    print("| Network | Milliseconds | Times as fast as the best peer |\n|---|--:|--:|")
    for models, peers in (detectors, ["YOLO26n", "YOLO11n"]), (segmenters, ["smp U-Net, ResNet-18"]):
        times = milliseconds(models)
        best = min(statistics.median(times[name]) for name in peers)
        for name, medians in times.items():
            print(f"| {name} | {spread(medians, 2)} | {best / statistics.median(medians):.2f} |", flush=True)
