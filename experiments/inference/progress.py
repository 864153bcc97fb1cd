"""How far `predict` has come: one line that changes on a terminal, and a line now and then in a log."""

import sys
import time
from datetime import timedelta

MOST_NOTES = 20


class Progress:
    def __init__(self, images: int, done: int = 0) -> None:
        self.images, self.done, self._live = images, done, sys.stderr.isatty()
        self._start = self._shown = time.monotonic()
        self._first: float | None = None
        self._said: set[str] = set()
        self._width = 0

    def show(self, share: float = 0.0) -> None:
        """`share` is how much of the next image is done."""
        now, done = time.monotonic(), self.done + share
        if self._first is None:  # What an earlier run did says nothing of the pace.
            self._first, self._start = done, now
        if now - self._shown < (0.2 if self._live else 5) or done <= self._first:
            return
        left = timedelta(seconds=round((now - self._start) * (self.images - done) / (done - self._first)))
        line = f"Predicting: {done / self.images:.0%}, {self.done:,} of {self.images:,} images done, {left} left"
        print(
            f"\r{line:{self._width}}" if self._live else line,
            end="" if self._live else "\n",
            file=sys.stderr,
            flush=True,
        )
        self._shown, self._width = now, len(line) * self._live

    def tell(self, name: str, notes: list[str]) -> None:
        """Each note once, beside the first image that it is true of."""
        for note in notes:
            if note not in self._said and len(self._said) < MOST_NOTES:
                self._said.add(note)
                self.clear()
                print(f"{name}: {note}", flush=True)

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = 0
