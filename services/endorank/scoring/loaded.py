"""Batched MC dropout in this process."""

import copy
import time
from collections.abc import Iterable

import torch

from endorank.batches import batched
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, keep_freed_memory, scoring_dtype
from endorank.ranker.ranker import Ranker
from endorank.scoring.cores import one_thread_each
from endorank.scoring.replay import Passes, Replay
from endorank.scoring.scores import Scores

GPU_BATCH_FACTOR = 8


class LoadedModel:
    def __init__(self, ranker: Ranker) -> None:
        device, self.side = best_device(), ranker.card.network.side
        self._ranker = copy.deepcopy(ranker).to(device).eval().requires_grad_(False)
        self._ranker.backbone.round_for_scoring(dtype := scoring_dtype(device))
        self.frames_per_batch = ranker.backbone.frames_per_batch
        self.passes: Passes = self._ranker.passes
        self._on_gpu = device.type == "cuda"
        if self._on_gpu:
            self.frames_per_batch *= GPU_BATCH_FACTOR
            images = torch.zeros(self.frames_per_batch, self.side, self.side, 3, dtype=dtype, device=device)
            self.passes = Replay(self.passes, images.permute(0, 3, 1, 2))
        keep_freed_memory()
        self.last_used = time.monotonic()

    def __call__(self, frames: Iterable[Pixels]) -> Scores:
        """Score one frame or more, holding only a batch of them at a time."""
        self.last_used = time.monotonic()
        return Scores.join(map(self._batch, batched(frames, self.frames_per_batch)))

    def _batch(self, frames: list[Pixels]) -> Scores:
        cores = torch.get_num_threads()
        if self._on_gpu or not 1 < cores <= len(frames):
            return self._part(frames)
        shared = len(frames) - len(frames) % cores
        parts = list(one_thread_each(cores).map(self._part, batched(frames[:shared], shared // cores)))
        return Scores.join([*parts, self._part(frames[shared:])] if frames[shared:] else parts)

    @torch.inference_mode()
    def _part(self, frames: list[Pixels]) -> Scores:
        passes, features = self.passes(self._ranker.inputs(frames))
        return Scores(passes.numpy(), features.numpy())
