"""What an exported file holds beside its graph, read without the `onnx` package so that a small install needs none."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from datamodules.card import Card
from datamodules.errors import InputError

FORMAT = 1
FORMAT_KEY, CARD_KEY, CHECKSUM_KEY = "overflight.format", "overflight.card", "overflight.crc32"
INPUT, OUTPUTS = "images", {"boxes", "scores", "mask"}
FIX = "Give the best.ckpt in a run's folder, or a file that `export` wrote."

# Numbers from onnx.proto and from Protocol Buffers' encoding.
GRAPH_FIELD, METADATA_FIELD, KEY_FIELD, VALUE_FIELD = 7, 14, 1, 2
INTEGER, BYTES = 0, 2


def as_input(images: np.ndarray) -> np.ndarray:
    """(B, H, W, C) uint8 -> (B, C, H, W) float32, in one pass."""
    return images.transpose(0, 3, 1, 2).astype(np.float32, order="C")


def metadata_for(card: Card, graph: bytes) -> dict[str, str]:
    return {FORMAT_KEY: str(FORMAT), CARD_KEY: json.dumps(card.as_plain()), CHECKSUM_KEY: _checksum(graph)}


def read_card(model: bytes, path: Path, task: str | None = None) -> Card:
    """Refuses a file that is foreign, damaged, of a later format or, with `task`, for another task."""
    try:
        fields = list(_fields(memoryview(model)))
        graph = dict(fields)[GRAPH_FIELD]
        entries = [dict(_fields(entry)) for number, entry in fields if number == METADATA_FIELD]
        metadata = {str(entry[KEY_FIELD], "utf-8"): str(entry.get(VALUE_FIELD, b""), "utf-8") for entry in entries}
        version = int(metadata.get(FORMAT_KEY, 0))
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} is damaged, or is neither a checkpoint nor an ONNX file. {FIX}") from error
    if not version:
        raise InputError(f"{path} was not written by Overflight, or has lost its metadata. {FIX}")
    if version > FORMAT:
        raise InputError(f"{path} was written by a later Overflight (format {version}). Upgrade to open it.")
    # Damaged weights would load, and give wrong results.
    if CHECKSUM_KEY in metadata and metadata[CHECKSUM_KEY] != _checksum(graph):
        raise InputError(
            f"{path} is damaged, or was changed after export. Copy or export it again.\n"
            f"If you changed the graph on purpose, delete {CHECKSUM_KEY} from its metadata."
        )
    try:
        card = Card.from_plain(json.loads(metadata[CARD_KEY]))
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path} is damaged: its {CARD_KEY} cannot be read. Copy or export it again.") from error
    if task is not None and card.task != task:
        raise InputError(f"{path} is a {card.task} model, not a {task} model. Use `python -m experiments.{card.task}`.")
    return card


def _checksum(graph: bytes | memoryview) -> str:
    return f"{zlib.crc32(graph):08x}"


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The number and content of each string or nested message. The messages read here hold only those and integers."""
    position = 0
    while position < len(message):
        tag, position = _integer(message, position)
        value, position = _integer(message, position)
        if tag & 7 == BYTES and position + value <= len(message):
            yield tag >> 3, message[position : position + value]
            position += value
        elif tag & 7 != INTEGER or not tag:
            raise ValueError("Not a whole message.")


def _integer(message: memoryview, start: int) -> tuple[int, int]:
    """Seven bits a byte, lowest first -> the value, and where it ends."""
    value = 0
    for index, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("An integer has no end.")
