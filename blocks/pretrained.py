"""Getting published weights, and saying what to do when they cannot be had."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from blocks.errors import NetworkError


def timm_weight_options(weights: bool | str) -> dict[str, Any]:
    """`timm.create_model`'s arguments for the published weights (True), those in a file, or none (False)."""
    if isinstance(weights, str):
        return {"pretrained": True, "pretrained_cfg_overlay": {"file": weights}}
    return {"pretrained": weights}


@contextmanager
def fetching(name: str, weights: bool | str) -> Iterator[None]:
    """Wraps the building of `name`. Hubs, proxies and file readers each fail with errors of their own."""
    try:
        yield
    except Exception as error:
        if not weights:
            raise NetworkError(f"{name} cannot be built: {error}") from error
        source = f"read from {weights}" if isinstance(weights, str) else "downloaded"
        raise NetworkError(
            f"The pretrained weights of {name} could not be {source} ({type(error).__name__}).\n"
            f"Fetch them on another machine (for timm, model.safetensors at https://huggingface.co/timm/{name})\n"
            "and pass --model.pretrained FILE, or do without, at a cost in accuracy: --model.pretrained false."
        ) from error
