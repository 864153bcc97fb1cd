"""Where options come from. Later wins: defaults, preset, checkpoint, `--config`, flags."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from datamodules.errors import InputError
from datamodules.memory import is_own_set
from lightning_modules.checkpoint import KEY, memory_of

FROM_THE_DATA = "classes", "channels", "image_size"
"""The module's arguments that are no options, since the DataModule knows them."""


def preset_names(task: str) -> list[str]:
    return sorted(Path(file.name).stem for file in (files("experiments") / "presets" / task).iterdir())


def preset_layer(task: str, name: str) -> dict[str, Any]:
    if name not in preset_names(task):
        raise InputError(f"There is no preset {name!r}. Choose from {', '.join(preset_names(task))}.")
    return yaml.safe_load((files("experiments") / "presets" / task / f"{name}.yaml").read_bytes()) or {}


def checkpoint_layer(checkpoint: dict[str, Any], root: str | None, tuning: bool) -> dict[str, Any]:
    """What a checkpoint remembers. Another `root` does not get the options that were for reading its own set."""
    data = checkpoint[KEY]["data"]
    if root is not None and not is_own_set(memory_of(checkpoint), Path(root).expanduser().resolve()):
        data = {name: data[name] for name in ("image_size", "batch_size", "bands", *(() if tuning else ("classes",)))}
    elif tuning:
        data = {name: value for name, value in data.items() if name != "augment"}
    model = {name: value for name, value in checkpoint["hyper_parameters"].items() if name not in FROM_THE_DATA}
    return {"model": model, "data": data}


def resumed_layer(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The whole configuration of the run that wrote the checkpoint, if that was a command."""
    return checkpoint.get("callbacks", {}).get("RunCheckpoints", {}).get("config", {})


def dotted(nested: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} -> {"a.b": 1}."""
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {f"{prefix}{name}": value}
    return flat
