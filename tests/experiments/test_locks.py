"""The lock that keeps two commands out of one folder."""

import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from datamodules.errors import InputError
from experiments import locks
from experiments.locks import LOCK, folder_lock, take_lock

DIES_WITH_A_WORKER = """
import os, pathlib, sys
from experiments.locks import folder_lock

with folder_lock(pathlib.Path(sys.argv[1]), "busy"):
    if os.fork() == 0:
        print("forked", flush=True)
        sys.stdin.read()
    os._exit(0)
"""


def test_a_folder_has_one_holder_at_a_time_and_keeps_no_trace(tmp_path):
    with folder_lock(tmp_path / "new", "busy"):
        for _ in range(2):  # One that is refused must leave the lock standing.
            with pytest.raises(InputError, match="busy"), folder_lock(tmp_path / "new", "busy"):
                pass
    assert not list((tmp_path / "new").iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_a_forked_worker_does_not_keep_a_dead_runs_lock(tmp_path):
    command = [sys.executable, "-c", DIES_WITH_A_WORKER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"forked\n" and run.wait() == 0
        with (tmp_path / LOCK).open("rb+") as left:
            assert take_lock(left)


@pytest.mark.skipif(os.name == "nt", reason="needs to remove an open file")
def test_a_lock_on_a_file_that_its_last_holder_removed_does_not_count(tmp_path, monkeypatch):
    def overtaken(file):
        (tmp_path / LOCK).unlink()
        (tmp_path / LOCK).touch()
        return take_lock(file)

    monkeypatch.setattr(locks, "take_lock", overtaken)
    with pytest.raises(InputError, match="busy"), folder_lock(tmp_path, "busy"):
        pass


def test_windows_locks_one_byte_beyond_the_content_and_keeps_the_files_place(tmp_path, monkeypatch):
    held = []

    def locking(descriptor, mode, count):
        if (span := (os.lseek(descriptor, 0, os.SEEK_CUR), count)) in held:
            raise OSError(errno.EACCES, "Permission denied")
        held.append(span)

    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(locking=locking, LK_NBLCK=2))
    monkeypatch.setattr(locks, "sys", SimpleNamespace(platform="win32"))
    path = tmp_path / "trial.log"
    with path.open("ab", buffering=0) as first:
        first.write(b"12345")
        with path.open("ab") as second:
            assert take_lock(first) and not take_lock(second)
        assert first.tell() == 5 and held[0][0] > 10**9
