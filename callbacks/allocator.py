"""Cheaper memory for a CPU's training step. Imports no torch."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Tells glibc to reuse large blocks, for the rest of the process.

    Otherwise it hands every large tensor back to the kernel, and a fifth of a step goes on faulting the pages in again.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
