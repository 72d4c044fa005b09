"""Bounds the memory that decoding takes, however many streams this process has.

A small file can hold 40 million pixels, so what counts is how many pictures are open at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

LARGE_PIXELS = 9_000_000  # more than 4K video has

_ordinary = ThreadPoolExecutor(min(os.cpu_count() or 1, 16), "pictures")  # more would only share the cores
# Always the same thread, since the allocator keeps what a thread has freed for that thread.
_large = ThreadPoolExecutor(1, "large pictures")


def in_turn(pixel_count: int, work: Callable[[], Result]) -> Result:
    """Do work on a picture when there is room. Large ones go one at a time, and hold up no ordinary one."""
    workers = _large if pixel_count > LARGE_PIXELS else _ordinary
    return workers.submit(work).result()
