"""Libraries that few users need, and so are not installed by default."""

from importlib import import_module
from types import ModuleType

from datamodules.errors import InputError


def import_extra(name: str, install: str) -> ModuleType:
    """The module, or an error with what to give `pip install`."""
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}, which is not installed. Run: pip install {install}") from error
