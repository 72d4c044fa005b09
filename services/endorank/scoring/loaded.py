"""Batched MC dropout in this process."""

import copy
import time
from collections.abc import Iterable

import numpy as np
import torch

from endorank.batches import batched
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, keep_freed_memory, scoring_dtype
from endorank.ranker.ranker import Ranker
from endorank.scoring.cores import one_thread_each
from endorank.scoring.replay import Replay, Score
from endorank.scoring.scores import Heat, Scores

GPU_BATCH_FACTOR = 8


class LoadedModel:
    """A copy of a ranker on this machine's best device, ready to score."""

    def __init__(self, ranker: Ranker) -> None:
        device = best_device()
        dtype = scoring_dtype(device)
        self.side = ranker.card.network.side
        self._ranker = copy.deepcopy(ranker).to(device).eval().requires_grad_(False)
        if ranker.card.int8 and device.type == "cpu":
            self._ranker.dinov2.round_to_int8()
        else:
            self._ranker.backbone.round_for_scoring(dtype)
        self.frames_per_batch = ranker.backbone.frames_per_batch
        self.passes: Score = self._ranker.passes
        self._verdicts = np.array(ranker.card.gate.verdicts if ranker.card.gate else [""])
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

    @torch.no_grad()
    def describe(self, frames: Iterable[Pixels]) -> torch.Tensor:
        """What a gate would judge these frames by, as [frames, width] on the CPU."""
        batches = map(self._ranker.inputs, batched(frames, self.frames_per_batch))
        return torch.cat([self._ranker.describe(images).cpu() for images in batches])

    @torch.no_grad()
    def heat_map(self, frame: Pixels) -> Heat:
        return self._ranker.heat_map(self._ranker.inputs([frame])).cpu().numpy()

    def _batch(self, frames: list[Pixels]) -> Scores:
        """Score a batch. On a CPU each core takes an equal part, and then all share what is left over."""
        cores = torch.get_num_threads()
        if self._on_gpu or cores == 1 or len(frames) < cores:
            return self._part(frames)
        per_core = len(frames) // cores
        divided = frames[: per_core * cores]
        left_over = frames[per_core * cores :]
        parts = list(one_thread_each(cores).map(self._part, batched(divided, per_core)))
        if left_over:
            parts.append(self._part(left_over))
        return Scores.join(parts)

    @torch.inference_mode()
    def _part(self, frames: list[Pixels]) -> Scores:
        passes, features, verdicts = self.passes(self._ranker.inputs(frames))
        return Scores(passes.numpy(), features.numpy(), self._verdicts[verdicts.numpy()])
