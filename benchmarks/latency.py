"""Networks alone at batch 1 in float32, turn by turn in one run: ours, and Ultralytics' untrained.

pip install ".[peers]" && python benchmarks/latency.py
"""

import contextlib
import io
import os
import statistics
import tempfile
import time
import warnings
from pathlib import Path

os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", ORT_DISABLE_TELEMETRY="1")

import numpy as np
import onnxruntime
import torch
from ultralytics import YOLO

from blocks.compression.cost import latency_ms
from blocks.detection.arrangements import build_detector
from blocks.segmentation.arrangements import build_segmenter

SIDE, THREADS, ROUNDS = 416, 2, 5


def exported(network: torch.nn.Module, channels: int) -> bytes:
    # The exporter would merge the equal biases of an untrained network, which no trained one allows.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            torch.nn.init.normal_(layer.bias)
    file = io.BytesIO()
    torch.onnx.export(network.eval(), (torch.rand(1, channels, SIDE, SIDE),), file, dynamo=False, opset_version=17)
    return file.getvalue()


def onnx_milliseconds(models: dict[str, bytes]) -> dict[str, list[float]]:
    """Each round's median."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or an idle session slows the next
    sessions = {name: onnxruntime.InferenceSession(model, options) for name, model in models.items()}
    medians: dict[str, list[float]] = {name: [] for name in models}
    for _ in range(ROUNDS):
        for name, session in sessions.items():
            (slot,) = session.get_inputs()
            feed, times = {slot.name: np.random.default_rng(0).random(slot.shape, np.float32)}, []
            while sum(times) < 0.3 or len(times) < 2:
                start = time.perf_counter()
                session.run(None, feed)
                times.append(time.perf_counter() - start)
            medians[name].append(1000 * statistics.median(times))
    return medians


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(THREADS)
    networks = {name: (build_detector(name, 1, image_size=SIDE), 3) for name in ("overflight", "mma_yolov5", "yolov5s")}
    networks["crater default"] = build_segmenter("overflight", image_size=SIDE), 1
    for name, p, depthwise in ("U-Net P1", 1, False), ("U-Net P4", 4, False), ("U-Net DS_P4", 4, True):
        networks[name] = build_segmenter("unet", image_size=SIDE, p=p, depthwise=depthwise), 1
    models = {name: exported(*network) for name, network in networks.items()}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for peer in "yolo26n", "yolo11n":
            models[peer] = Path(YOLO(f"{peer}.yaml").export(format="onnx", imgsz=SIDE)).read_bytes()

    print("| Network | ONNX Runtime, ms (range of rounds) | torch, ms |\n|---|--:|--:|")
    for name, medians in onnx_milliseconds(models).items():
        eager = f"{latency_ms(*networks[name], SIDE):.1f}" if name in networks else ""
        print(f"| {name} | {statistics.median(medians):.1f} ({min(medians):.1f}–{max(medians):.1f}) | {eager} |")
