"""An exported file on OpenVINO."""

import sys
from collections import Counter
from functools import cache
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.search import Run
from experiments.extras import import_extra
from experiments.inference.runtimes.cores import usable_cores
from experiments.inference.runtimes.onnx_file import OUTPUTS, as_input

WORTH_FIXING = 100
"""Images of one shape, after which it is compiled for. That saves a quarter of the time, and costs fifty images'."""
MOST_FIXED = 3


def import_openvino() -> ModuleType:
    """Importing it reports to its maker unless its telemetry package seems absent; early releases have no switch."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_extra("openvino", "openvino")


@cache
def _core() -> Any:
    """One for the process's whole life.

    Each lends its thread a stack for signals, and when dropped puts back the one that it found. Of two that are dropped
    oldest first, that leaves freed memory in place, and the next Ctrl-C or SIGTERM is a segmentation fault.
    """
    return import_openvino().Core()


def load_openvino(model: bytes, device: str | None, fix_after: int = WORTH_FIXING) -> Run:
    """`device` is cpu, which is the default, gpu or gpu:N."""
    core = _core()
    name = (device or "cpu").upper().replace(":", ".")
    if name != "CPU":
        present = [found for found in core.available_devices if found.startswith("GPU")]
        # A lone GPU is listed without its number, and the first of several with it.
        if name.removesuffix(".0") not in [found.removesuffix(".0") for found in present]:
            choices = ", ".join(["CPU", *present]).lower().replace(".", ":")
            raise InputError(f"--device {device} cannot be used with OpenVINO, which finds only: {choices}.")
    # Its own choice is bf16 or f16 where the hardware has them, which moves boxes by whole pixels.
    settings: dict[str, object] = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
    if name == "CPU":
        settings |= {"INFERENCE_NUM_THREADS": usable_cores(), "ENABLE_CPU_PINNING": False}

    def request_for(shape: tuple[int, ...] | None) -> Any:
        graph = core.read_model(model)
        if shape:
            graph.reshape(list(shape))
        return core.compile_model(graph, name, settings).create_infer_request()

    fixed: dict[tuple[int, ...], Any] = {}
    any_shape, counts, lock = request_for(None), Counter[tuple[int, ...]](), Lock()
    names = [min(output.names & OUTPUTS) for output in any_shape.model_outputs]

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        batch = as_input(images)
        with lock:
            counts[batch.shape] += len(batch)
            if counts[batch.shape] > fix_after and batch.shape not in fixed and len(fixed) < MOST_FIXED:
                fixed[batch.shape] = request_for(batch.shape)
            outputs = fixed.get(batch.shape, any_shape).infer(batch, share_inputs=True)
        return dict(zip(names, outputs.to_tuple(), strict=True))

    return run
