"""An exported file on OpenVINO."""

import sys
from types import ModuleType

import numpy as np

from datamodules.errors import InputError
from datamodules.geometry.scanning import Run
from experiments.extras import import_extra
from experiments.inference.runtimes.cores import usable_cores
from experiments.inference.runtimes.onnx_file import as_input


def import_openvino() -> ModuleType:
    """Importing it reports to its maker, unless its telemetry package seems absent. Only late releases have a switch."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return import_extra("openvino", "openvino")


def load_openvino(model: bytes, device: str | None) -> Run:
    """`device` is cpu, which is the default, gpu or gpu:N."""
    core = import_openvino().Core()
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
    compiled = core.compile_model(core.read_model(model), name, settings)
    names = [min(output.names & {"boxes", "scores", "mask"}) for output in compiled.outputs]
    request = compiled.create_infer_request()

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(names, request.infer(as_input(images), share_inputs=True).to_tuple(), strict=True))

    return run
