"""How is the process set up to crawl or to read pages? Only our own processes do this; a library has no business to."""

import gc
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def tune_reader() -> None:
    """Call it before numpy is imported, or its threads spin on every core for sums that need none."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    tune_process()


def tune_process() -> None:
    # A crawl makes many short-lived objects and hardly any cycles.
    gc.set_threshold(100_000, 20, 20)
    if sys.platform == "linux":
        import ctypes

        # Or glibc hands each page's memory back to the system, and faults it in again for the next.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_MMAP_THRESHOLD, 4 << 20)
            mallopt(_TRIM_THRESHOLD, 16 << 20)
