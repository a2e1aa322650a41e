"""Spares a model on a CPU from asking the system for its working memory at every step."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_MOST_KEPT_BYTES = 2**30


def keep_freed_memory() -> None:
    """glibc gives large blocks back at once, and faulting them in again is a twentieth of a step.

    vLLM preloads tcmalloc for this, but only in processes that it starts. Call it after loading, whose
    passing copies of the weights should go back.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)
