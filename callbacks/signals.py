"""Ctrl-C and its like, put off until the run can be saved. Imports no torch."""

import os
import signal
import time
from contextlib import suppress
from threading import current_thread, main_thread
from typing import Any, Self

NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"
ECHO_SECONDS = 1.0
"""A launcher passes on the Ctrl-C that the terminal has sent too, which is not the user insisting."""


class StopSignals:
    """Within `with`, a request to stop raises KeyboardInterrupt; after `defer` it is only noted in `number`."""

    def __init__(self) -> None:
        self.number = 0
        self._deferring = self._speaks = False
        self._pid, self._noted_at = os.getpid(), 0.0

    def __enter__(self) -> Self:
        self._earlier = self._listen()
        return self

    def __exit__(self, *_: Any) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def defer(self, speaks: bool) -> None:
        """For the start of training. The Trainer puts the earlier handlers back when it ends."""
        self.number, self._deferring, self._speaks, self._pid = 0, True, speaks, os.getpid()
        # Lightning's handler for SIGTERM starts a broadcast in the middle of whatever the ranks were exchanging.
        self._listen()

    def end_deferral(self) -> None:
        self._deferring = False

    def _listen(self) -> dict[signal.Signals, Any]:
        if current_thread() is not main_thread():
            return {}
        numbers = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
        under_nohup = [each for each in numbers if each.name == "SIGHUP" and signal.getsignal(each) == signal.SIG_IGN]
        return {number: signal.signal(number, self._note) for number in numbers if number not in under_nohup}

    def _note(self, number: int, frame: Any) -> None:
        if os.getpid() != self._pid:  # A loader's forked worker must go on serving until the checkpoint is written.
            return
        is_first = not self.number
        if is_first:
            self.number, self._noted_at = number, time.monotonic()
        insists = number == signal.SIGINT and time.monotonic() - self._noted_at > ECHO_SECONDS
        if insists or (is_first and not self._deferring):
            raise KeyboardInterrupt
        if is_first and self._speaks:
            with suppress(OSError):  # The terminal may be gone. `print` is not safe in a handler.
                os.write(2, b"\nSaving the run, then stopping. Another Ctrl-C stops at once.\n")
