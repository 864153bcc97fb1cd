"""`fit` as a process of its own. DDP reruns a whole command on each rank, so a trial or a row must be one."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from datamodules.errors import InputError
from lightning_modules.checkpoint import read_checkpoint

USERS_MISTAKE = 2
"""`fit`'s exit status when it refuses."""


def start_fit(
    task: str, options: list[str], variables: dict[str, str] | None = None, output: IO[Any] | None = None
) -> subprocess.Popen[bytes]:
    """`variables` join the environment. With an `output` file, the process is given no terminal."""
    # `python -m` looks in the working folder first, where a user's own `callbacks` may shadow ours.
    looks_here = any(Path(entry).resolve() == Path.cwd() for entry in sys.path)
    return subprocess.Popen(
        [sys.executable, "-m", f"experiments.{task}", "fit", *options],
        env=dict(os.environ) | ({} if looks_here else {"PYTHONSAFEPATH": "1"}) | (variables or {}),
        stdin=subprocess.DEVNULL if output else None,
        stdout=output,
        stderr=output,
    )


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """By default SIGTERM skips `finally`, and the processes that were started would train on alone."""
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)


def resume_or_clear(folder: Path) -> list[str]:
    """The options that continue the run in `folder`. If nothing there can be continued: none, and the folder goes."""
    last = folder / "last.ckpt"
    try:
        read_checkpoint(last)
    except InputError:
        if folder.exists():
            shutil.rmtree(folder)
        return []
    return ["--ckpt_path", str(last)]
