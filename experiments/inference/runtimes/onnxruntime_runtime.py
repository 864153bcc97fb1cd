"""An exported file on ONNX Runtime."""

import os
import re
from types import ModuleType
from typing import Any

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.scanning import Run
from experiments.extras import import_extra
from experiments.inference.runtimes.cores import usable_cores
from experiments.inference.runtimes.onnx_file import INPUT, as_input

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
ERRORS_ONLY = 3


def import_onnxruntime() -> ModuleType:
    """Every import goes through here: the library reports to its maker unless it is told before it loads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = import_extra("onnxruntime", "onnxruntime")
    onnxruntime.disable_telemetry_events()  # Windows builds ignore the variable.
    return onnxruntime


def load_onnxruntime(model: bytes, device: str | None) -> Run:
    session = open_session(model, device)
    names = [output.name for output in session.get_outputs()]

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names, session.run(names, {INPUT: as_input(images)}), strict=True))

    return run


def open_session(model: bytes, device: str | None) -> Any:
    """`device` is cpu, cuda or cuda:N; None is CUDA if it works."""
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(
            f"--device {device} cannot be used with ONNX Runtime.\n"
            "Give cpu, cuda or cuda:N, or leave it out. For an Intel GPU, give --runtime openvino --device gpu."
        )
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = ERRORS_ONLY
    options.intra_op_num_threads = usable_cores()
    # Between calls the cores belong to the threads that decode images.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = [CPU]
    if device != "cpu" and CUDA in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()
        # TF32 would change the scores, and the exhaustive search is repeated for every new shape.
        settings = {"use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (CUDA, settings | {"device_id": (device or "").partition(":")[2] or "0"}))
    session = onnxruntime.InferenceSession(model, options, providers)
    # A provider that fails to start is replaced by the CPU with no more than a warning.
    if device not in (None, "cpu") and CUDA not in session.get_providers():
        raise InputError(
            f"--device {device} cannot be used: ONNX Runtime finds no such GPU, or was built without CUDA.\n"
            "Give --device cpu, or run: pip uninstall onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )
    return session
