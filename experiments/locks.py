"""Keeping two commands out of one folder. It needs no library, since the small install has few."""

import sys
from contextlib import suppress
from typing import IO


def take_lock(file: IO[bytes]) -> bool:
    """It passes to any process that inherits the file, and ends with the last of them, however that is killed."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):  # Some clusters' file systems have no locks.
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
    return True
