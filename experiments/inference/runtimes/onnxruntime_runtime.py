"""An exported file on ONNX Runtime."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import ModuleType
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.search import Run
from experiments.extras import import_extra
from experiments.inference.runtimes.cores import usable_cores
from experiments.inference.runtimes.onnx_file import INPUT, as_input

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
ERRORS_ONLY = 3
UNWANTED = ["WeightBiasQuantization"]
"""It would round the weights of a layer that export kept in float32, because its neighbours are in int8."""


def import_onnxruntime() -> ModuleType:
    """Every import goes through here: the library reports to its maker unless it is told before it loads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_extra("onnxruntime", "onnxruntime")
    onnxruntime.disable_telemetry_events()  # Windows builds ignore the variable.
    return onnxruntime


def load_onnxruntime(model: bytes, device: str | None) -> Run:
    cores = usable_cores()
    shared = open_session(model, device, cores)
    names = [output.name for output in shared.get_outputs()]
    is_divisible = cores > 1 and shared.get_providers() == [CPU]
    single = cache(partial(open_session, model, "cpu", 1))
    pool = ThreadPoolExecutor(cores or 1)

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        if not is_divisible or len(images) < cores:
            return dict(zip(names, shared.run(names, {INPUT: as_input(images)}), strict=True))
        # An image to each core: none then waits for another after every layer, or for one that is busy decoding.
        session = single()
        rows = pool.map(lambda image: session.run(names, {INPUT: as_input(image[None])}), images)
        return dict(zip(names, map(np.concatenate, zip(*rows, strict=True)), strict=True))

    return run


def open_session(model: bytes, device: str | None, threads: int) -> Any:
    """`device` is cpu, cuda or cuda:N; None is CUDA if it works."""
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(
            f"--device {device} cannot be used with ONNX Runtime.\n"
            "Give cpu, cuda or cuda:N, or leave it out. For an Intel GPU, give --runtime openvino --device gpu."
        )
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = ERRORS_ONLY
    options.intra_op_num_threads = threads
    # Between calls the cores belong to the threads that decode images.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = [CPU]
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        # TF32 would change the scores, and the exhaustive search is repeated for every new shape.
        settings = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (CUDA, settings | {"device_id": (device or "").partition(":")[2] or "0"}))
    session = onnxruntime.InferenceSession(model, options, providers, disabled_optimizers=UNWANTED)
    # A provider that fails to start is replaced by the CPU with no more than a warning.
    session.disable_fallback()  # or one that fails later is, too
    if device not in (None, "cpu") and CUDA not in session.get_providers():
        raise InputError(
            f"--device {device} cannot be used: ONNX Runtime finds no such GPU, or was built without CUDA.\n"
            "Give --device cpu, or run: pip uninstall onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return session
