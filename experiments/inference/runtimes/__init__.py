"""A model file as a function from numpy to numpy, on torch, ONNX Runtime or OpenVINO."""

import os
from pathlib import Path
from typing import Literal, get_args

from datamodules.card import Card
from datamodules.errors import InputError
from datamodules.geometry.search import Run
from experiments.extras import import_extra
from experiments.inference.runtimes.onnx_file import FIX, read_card
from experiments.inference.runtimes.onnxruntime_runtime import load_onnxruntime
from experiments.inference.runtimes.openvino_runtime import load_openvino

Runtime = Literal["onnxruntime", "openvino"]
ZIP_SIGNATURE = b"PK"


def open_model(
    path: str | os.PathLike[str], *, task: str | None = None, device: str | None = None, runtime: Runtime | None = None
) -> tuple[Run, Card]:
    """A checkpoint runs on torch; an exported file on `runtime`, by default ONNX Runtime, without importing torch.

    With `task`, a model of another task is refused. `device` is by default the best one present.
    """
    path = Path(path).expanduser()
    if runtime is not None and runtime not in get_args(Runtime):
        raise InputError(f"There is no runtime named {runtime!r}. Choose from {', '.join(get_args(Runtime))}.")
    if is_checkpoint(path):
        if runtime is not None:
            raise InputError(
                f"{runtime} runs ONNX files, and {path} is a checkpoint. Export it, or leave out --runtime."
            )
        import_extra("torch", ".   (in Overflight's folder), or give an ONNX file that `export` wrote")
        from experiments.inference.runtimes.torch_runtime import load_checkpoint

        return load_checkpoint(path, device, task)
    model = path.read_bytes()
    card = read_card(model, path, task)
    try:
        return (load_openvino if runtime == "openvino" else load_onnxruntime)(model, device), card
    except (InputError, MemoryError):
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise InputError(
            f"{runtime or 'onnxruntime'} cannot load {path}: {' '.join(str(error).split())[-300:]}\n"
            "Upgrade it, try another --runtime or --device, or export the file again."
        ) from error


def is_checkpoint(path: Path) -> bool:
    """Told by its content, or by its name if it is damaged. A path that cannot be read is refused."""
    try:
        with path.open("rb") as file:
            return file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE or path.suffix == ".ckpt"
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. {FIX}") from error
    except OSError as error:
        cause = "is a folder" if path.is_dir() else f"cannot be read: {error.strerror}"
        raise InputError(f"{path} {cause}. {FIX}") from error
