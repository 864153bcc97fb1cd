"""Keeping two commands out of one folder. It needs no library, since the small install has few."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from datamodules.errors import InputError

LOCK = ".lock"
FAR_BYTE = 2**31 - 2
"""Windows lets nobody else read or write the bytes that are locked, so the one chosen lies beyond any content."""


def take_lock(file: IO[bytes]) -> bool:
    """False if another has it. It ends with the file's last holder, however that is killed.

    Except on Windows, it passes to any process that inherits the file.
    """
    with suppress(OSError):  # Some clusters' file systems have no locks.
        return _lock(file.fileno())
    return True


@contextmanager
def folder_lock(folder: Path, if_busy: str) -> Iterator[None]:
    """Makes the folder if it is new, and keeps it for this process alone. `if_busy` is the error's message."""
    path = folder / LOCK
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}. Give another --run_dir.") from error
    with file:
        # The last holder may have removed the file since it was opened, and a lock on that would keep nobody out.
        if not (take_lock(file) and _is_at(file, path)):
            raise InputError(if_busy)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=file.close)  # A loader's workers can outlive a run that is killed.
        try:
            yield
        finally:
            if sys.platform == "win32":  # It removes no open file.
                file.close()
            with suppress(OSError):
                path.unlink()


def _is_at(file: IO[bytes], path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    return False


def _lock(descriptor: int) -> bool:
    if sys.platform == "win32":
        import msvcrt

        place = os.lseek(descriptor, 0, os.SEEK_CUR)
        os.lseek(descriptor, FAR_BYTE, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            return False
        finally:
            os.lseek(descriptor, place, os.SEEK_SET)  # A process that inherits the file writes from here.
    else:
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
