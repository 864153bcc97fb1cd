"""What the benchmarks share: timing a process, and stating a spread."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

PEER = [str(Path(__file__).with_name("peer.py"))]
SIDE = 416


def whole_process(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Runs Python. Gives seconds and peak resident megabytes, which start from the caller's: keep that small."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def ours(command: str) -> list[str]:
    task, *words = command.split()
    return ["-m", f"experiments.{task}", *words]


def spread(values: list[float], digits: int = 1) -> str:
    """The median, and the range in brackets."""
    return f"{statistics.median(values):,.{digits}f} ({min(values):,.{digits}f}–{max(values):,.{digits}f})"
