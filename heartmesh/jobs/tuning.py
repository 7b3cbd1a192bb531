"""Settings for a process that is ours alone: the command line's, or a worker's."""

import atexit
import ctypes
import gc
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def tune_process() -> None:
    gc.set_threshold(100_000)  # importing torch makes so many objects that the default spends 0.3 s on collections
    atexit.register(gc.freeze)  # and 0.7 s on the last ones
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        # glibc would give every large array's memory back at once, and then fault it in again for the next.
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_TRIM_THRESHOLD, 128 * 2**20)
