"""How many threads a runtime should start. Left alone, they count the whole machine, also inside a container."""

import math
import os
from contextlib import suppress
from pathlib import Path

CGROUPS, OWN_CGROUP, CPUS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"), Path("/sys/devices/system/cpu")


def usable_cores() -> int:
    """The least of the physical cores that this process may use, its CPU quota and OMP_NUM_THREADS.

    0, which leaves the choice to the runtime, where the system states none of them.
    """
    asked = os.environ.get("OMP_NUM_THREADS", "")
    limits = [_physical_cores(), *_quotas(), int(asked) if asked.isdecimal() else 0]
    return min(filter(None, limits), default=0)


def _physical_cores() -> int:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    return len({_text(CPUS / f"cpu{cpu}/topology/thread_siblings_list") or cpu for cpu in allowed})


def _quotas() -> list[int]:
    """Of the process's control group and those above it, and of a version 1 container."""
    own = Path(_text(OWN_CGROUP).rpartition("0::/")[2])
    stated = [_text(CGROUPS / group / "cpu.max").split() for group in (own, *own.parents)]
    stated.append([_text(CGROUPS / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")])
    return [math.ceil(int(pair[0]) / int(pair[1])) for pair in stated if pair and pair[0].isdecimal()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text().strip()
    return ""
