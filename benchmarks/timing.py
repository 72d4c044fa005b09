"""What the benchmarks share: repeated timing, and ratios with their spread."""

import time
from statistics import median


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def spread(values):
    return f"{median(values):.5g} ({min(values):.5g} to {max(values):.5g})"


def ratio(ours, theirs):
    """Of the medians, and from the worst to the best that any two repeats give."""
    return f"{median(ours) / median(theirs):.3g}x ({min(ours) / max(theirs):.3g} to {max(ours) / min(theirs):.3g})"
