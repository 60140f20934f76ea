"""Settings of the interpreter and the C library that a busy process pays for on every page."""

import gc
import sys

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def tune_collector() -> None:
    # Neither imports nor pages make many cycles, and looking for some after every few hundred objects is not free.
    gc.set_threshold(50_000, 20, 100)


def tune_process() -> None:
    tune_collector()
    if sys.platform == "linux":
        import ctypes

        # By default glibc gives each page's tree back to the kernel, and faults it in again for the next.
        if (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)) is not None:
            mallopt(_M_TRIM_THRESHOLD, 32 * 2**20)
            mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
