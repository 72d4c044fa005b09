"""Batched MC dropout in this process."""

import copy
import time
from collections.abc import Iterable

import torch

from endorank.batches import batched
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, best_dtype, keep_freed_memory, mixed_precision
from endorank.ranker.ranker import Ranker
from endorank.scoring.scores import Scores


class Scorer:
    def __init__(self, ranker: Ranker) -> None:
        self._device = best_device()
        self._ranker = copy.deepcopy(ranker).to(self._device).eval()
        # Once, where autocast would round them again for every batch.
        for layer in self._ranker.backbone.low_precision_layers():
            layer.to(best_dtype(self._device))
        keep_freed_memory()
        self._frames_per_batch = ranker.backbone.frames_per_batch * (8 if self._device.type == "cuda" else 1)
        self.last_used = time.monotonic()

    def __call__(self, frames: Iterable[Pixels]) -> Scores:
        """Score one frame or more, holding only a batch of them at a time."""
        self.last_used = time.monotonic()
        return Scores.join(map(self._batch, batched(frames, self._frames_per_batch)))

    def _batch(self, frames: list[Pixels]) -> Scores:
        with torch.inference_mode(), mixed_precision(self._device):
            passes, features = self._ranker.passes(self._ranker.inputs(frames))
        return Scores(passes.cpu().numpy(), features.cpu().numpy())
