"""Keeping a resident process small. glibc holds on to what a burst of work has freed, for each thread separately."""

import ctypes
import sys

_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None


def limit_arenas() -> None:
    if mallopt := getattr(_LIBC, "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)
        # Left to itself the threshold rises after each large block, and large blocks then stay in the heap.
        mallopt(_M_MMAP_THRESHOLD, 512 * 1024)


def give_back() -> None:
    if trim := getattr(_LIBC, "malloc_trim", None):
        trim(0)
