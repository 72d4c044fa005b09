"""Scoring through CUDA graphs.

Launched one by one, the network's kernels would leave a GPU waiting for Python.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from endorank.ranker.ranker import Passes

Score = Callable[[Tensor], Passes]  # as `Ranker.passes`


class _Recording(NamedTuple):
    """A CUDA graph, and the tensors into which each replay of it writes."""

    graph: torch.cuda.CUDAGraph
    outputs: Passes


class Replay:
    """Stands in for `passes`, by replaying it from CUDA graphs.

    A graph has a fixed batch size, so there is one each for 1, 2, 4 and so on, and a batch is padded to the
    next of these. All read their images from the start of `largest_batch` [B, 3, side, side].
    """

    def __init__(self, passes: Score, largest_batch: Tensor) -> None:
        self._images = largest_batch
        self._lock = threading.Lock()
        self._recordings: dict[int, _Recording] = {}  # by padded size
        memory = torch.cuda.graph_pool_handle()
        size = _padded_size(len(largest_batch))
        while size >= 1:  # the largest first, so that the others can reuse its memory
            images = largest_batch[:size]
            graph = torch.cuda.CUDAGraph()
            passes(images)  # draws the masks and picks the kernels, which cannot be recorded
            # Other threads may be scoring with other models meanwhile.
            with torch.cuda.graph(graph, memory, capture_error_mode="thread_local"):
                outputs = passes(images)
            self._recordings[size] = _Recording(graph, outputs)
            size //= 2

    def __call__(self, images: Tensor) -> Passes:
        """What `passes` gives for these images, copied to the CPU."""
        count = len(images)
        recording = self._recordings[_padded_size(count)]
        with self._lock:  # all recordings share their memory
            self._images[:count] = images
            recording.graph.replay()
            return Passes(*(output[:count].cpu() for output in recording.outputs))


def _padded_size(count: int) -> int:
    """The smallest power of two that is at least `count`."""
    return 2 ** (count - 1).bit_length()
