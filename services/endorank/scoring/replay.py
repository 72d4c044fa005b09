"""CUDA graphs. Launched one by one, the network's kernels would leave a GPU waiting for Python."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor

Passes = Callable[[Tensor], tuple[Tensor, Tensor]]


class Replay:
    """Records `passes` for batches of 1, 2, 4 and so on, and pads each batch to the next of these."""

    def __init__(self, passes: Passes, largest_batch: Tensor) -> None:
        self._images, self._turn = largest_batch, threading.Lock()
        self._recordings: list[tuple[torch.cuda.CUDAGraph, tuple[Tensor, Tensor]]] = []
        memory = torch.cuda.graph_pool_handle()
        for power in reversed(range((len(largest_batch) - 1).bit_length() + 1)):
            images, graph = largest_batch[: 2**power], torch.cuda.CUDAGraph()
            passes(images)  # draws the masks and picks the kernels, which cannot be recorded
            # Other threads may be scoring with other models meanwhile.
            with torch.cuda.graph(graph, memory, capture_error_mode="thread_local"):
                self._recordings.insert(0, (graph, passes(images)))

    def __call__(self, images: Tensor) -> tuple[Tensor, Tensor]:
        graph, (passes, features) = self._recordings[(len(images) - 1).bit_length()]
        with self._turn:  # all recordings share their memory
            self._images[: len(images)] = images
            graph.replay()
            return passes[: len(images)].cpu(), features[: len(images)].cpu()
