"""A setting of the C library's memory allocator."""

import ctypes

# Options of glibc's mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3
_MIB = 2**20


def keep_freed_memory() -> None:
    """Make glibc keep freed memory for reuse. With another C library this does nothing.

    Otherwise each array goes back to the system, and faulting it in again costs a fifth of the work on a frame.
    """
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None:
        mallopt(_M_TRIM_THRESHOLD, 512 * _MIB)
        mallopt(_M_TOP_PAD, 64 * _MIB)
        mallopt(_M_MMAP_THRESHOLD, 32 * _MIB)
