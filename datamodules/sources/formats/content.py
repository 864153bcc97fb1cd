"""Reading a label file's bytes or text, within the size limit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from datamodules.sources.formats.annotation import LabelError

LARGEST_LABEL = 64 * 2**20


def read_content(path: Path, limit: float = LARGEST_LABEL) -> bytes:
    with _reading(path, limit):
        return path.read_bytes()


def read_text(path: Path) -> str:
    with open_text(path) as file:
        text = file.read()
    if "\0" in text:
        raise LabelError("the text is not UTF-8 (it holds zero bytes). Save it as UTF-8")
    return text


@contextmanager
def open_text(path: Path, limit: float = LARGEST_LABEL) -> Iterator[IO[str]]:
    with _reading(path, limit), path.open(encoding="utf-8-sig", newline="") as file:
        yield file


@contextmanager
def _reading(path: Path, limit: float) -> Iterator[None]:
    try:
        if not path.is_file():
            raise LabelError("there is no such file")
        if (size := path.stat().st_size) > limit:
            raise LabelError(f"the file has {size / 2**20:.0f} MB, over the limit of {limit / 2**20:.0f} MB")
        yield
    except OSError as error:
        raise LabelError(f"the file cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise LabelError("the text is not UTF-8. Save it as UTF-8") from error
