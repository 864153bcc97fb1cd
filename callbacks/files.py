"""Writing a file so that it is whole or unchanged. Imports no torch."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from datamodules.errors import InputError


class WriteError(InputError):
    """A full disk, or a file that is locked."""


def check_writable(path: Path) -> None:
    """For use before the work starts."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A table that is open in Excel refuses even this.
        with path.open("ab") if path.exists() else TemporaryFile(dir=path.parent):
            pass
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Close it, or choose another place.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a sibling to write, which then takes the file's place in one move."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        raise WriteError(
            f"{path} could not be written: {error.strerror or error}. Any earlier version of it is unharmed.\n"
            "Make room on the disk, close any program that has the file open, or choose another folder."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def replace_text(path: Path, text: str) -> None:
    # A file name that is not valid Unicode must not cost the whole file.
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
