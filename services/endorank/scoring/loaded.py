"""Batched MC dropout in this process."""

import copy
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch

from endorank.allocator import keep_freed_memory
from endorank.batches import batched
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, scoring_dtype
from endorank.ranker.ranker import Ranker
from endorank.scoring.cores import one_thread_each
from endorank.scoring.replay import Replay, Score
from endorank.scoring.scores import Heat, Scores

GPU_BATCH_FACTOR = 8

Result = TypeVar("Result")


class LoadedModel:
    """A copy of a ranker on this machine's best device, ready to score."""

    def __init__(self, ranker: Ranker) -> None:
        keep_freed_memory()
        device = best_device()
        dtype = scoring_dtype(device)
        self.side = ranker.card.network.side
        self.square = ranker.card.square
        self._ranker = copy.deepcopy(ranker).to(device).eval().requires_grad_(False)
        self.frames_per_batch = ranker.backbone.frames_per_batch
        self._in_int8 = ranker.card.int8 and device.type == "cpu"
        if self._in_int8:
            self._ranker.dinov2.round_to_int8()
            self.frames_per_batch = max(self.frames_per_batch, torch.get_num_threads())
        else:
            self._ranker.backbone.round_for_scoring(dtype)
        self.passes: Score = self._ranker.passes
        self._verdicts = np.array(ranker.card.gate.verdicts if ranker.card.gate else [""])
        self._on_gpu = device.type == "cuda"
        if self._on_gpu:
            self.frames_per_batch *= GPU_BATCH_FACTOR
            images = torch.zeros(self.frames_per_batch, self.side, self.side, 3, dtype=dtype, device=device)
            self.passes = Replay(self.passes, images.permute(0, 3, 1, 2))
        self.last_used = time.monotonic()

    def __call__(self, frames: Iterable[Pixels]) -> Scores:
        """Score one frame or more, holding only a batch of them at a time."""
        self.last_used = time.monotonic()
        return Scores.join(self._in_parts(self._score, frames))

    def describe(self, frames: Iterable[Pixels]) -> torch.Tensor:
        """What a gate would judge these frames by, as [frames, width] on the CPU."""
        return torch.cat(list(self._in_parts(self._describe, frames)))

    @torch.no_grad()
    def heat_map(self, frame: Pixels) -> Heat:
        return self._ranker.heat_map(self._ranker.inputs([frame])).cpu().numpy()

    def _in_parts(self, work: Callable[[list[Pixels]], Result], frames: Iterable[Pixels]) -> Iterator[Result]:
        """Do work on one batch after another. On a CPU each core takes an equal part of the batch.

        All cores share the frames that are left over, unless the model is in int8, where a frame has one core.
        """
        cores = torch.get_num_threads()
        for batch in batched(frames, self.frames_per_batch):
            if self._on_gpu or cores == 1:
                yield work(batch)
                continue
            divided = len(batch) if self._in_int8 else len(batch) - len(batch) % cores
            if divided:
                parts = batched(batch[:divided], math.ceil(divided / cores))
                yield from one_thread_each(cores).map(work, parts)
            if left_over := batch[divided:]:
                yield work(left_over)

    @torch.no_grad()
    def _describe(self, frames: list[Pixels]) -> torch.Tensor:
        return self._ranker.describe(self._ranker.inputs(frames)).cpu()

    @torch.inference_mode()
    def _score(self, frames: list[Pixels]) -> Scores:
        passes, features, verdicts = self.passes(self._ranker.inputs(frames))
        return Scores(passes.numpy(), features.numpy(), self._verdicts[verdicts.numpy()])
