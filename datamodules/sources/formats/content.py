"""Reading a label file's bytes or text, within the size limit."""

from pathlib import Path

from datamodules.sources.formats.annotation import LabelError

LARGEST_LABEL = 64 * 2**20


def read_content(path: Path, limit: float = LARGEST_LABEL) -> bytes:
    try:
        if not path.is_file():
            raise LabelError("there is no such file")
        if (size := path.stat().st_size) > limit:
            raise LabelError(f"the file has {size / 2**20:.0f} MB, over the limit of {limit / 2**20:.0f} MB")
        return path.read_bytes()
    except OSError as error:
        raise LabelError(f"the file cannot be read: {error.strerror}") from error


def read_text(path: Path) -> str:
    try:
        text = read_content(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LabelError(f"the text is not UTF-8 (byte {error.start}). Save it as UTF-8") from error
    if "\0" in text:
        raise LabelError("the text is not UTF-8 (it holds zero bytes). Save it as UTF-8")
    return text
