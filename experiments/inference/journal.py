"""A line on disk for each finished image, from which an interrupted `predict` goes on."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

FOLDER = ".unfinished"


def stamp_of(path: Path) -> list[int]:
    """Changes when the file does."""
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return []


class Journal:
    """Its first line holds the settings. Work that was done under others is forgotten."""

    def __init__(self, out: Path, settings: dict[str, Any], resume: bool) -> None:
        self.folder = out / FOLDER
        self._path, heading = self.folder / "journal.jsonl", json.dumps(settings).encode() + b"\n"
        self.was_interrupted = self._path.exists()
        self.continues = False
        if self.was_interrupted and resume:
            with self._path.open("rb") as file:
                self.continues = file.readline() == heading
        if not self.continues:
            self.remove()
            self.folder.mkdir(parents=True)
            self._path.write_bytes(heading)

    def lines(self) -> Iterator[dict[str, Any]]:
        """What was added before. A last line that was cut short is passed over."""
        with self._path.open("rb") as file:
            file.readline()
            for line in file:
                try:
                    yield json.loads(line)
                except ValueError:
                    continue

    def add(self, line: dict[str, Any]) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps(line))

    def remove(self) -> None:
        if self.folder.exists():
            shutil.rmtree(self.folder)
