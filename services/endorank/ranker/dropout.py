"""Dropout that is random in training, and the same T masks ever after."""

import math

import numpy as np
import torch
from torch import Tensor, nn


class SeededDropout(nn.Module):
    """In evaluation, rows come in runs of `passes`, and row t of every run gets mask t."""

    def __init__(self, rate: float, passes: int, seed: tuple[int, int]) -> None:
        super().__init__()
        self.rate, self.passes, self.seed = rate, passes, seed
        self._packed: Tensor | None = None  # a bit per unit: DenseNet's masks have 550 million
        self._unpacked: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return nn.functional.dropout(x, self.rate)
        # Channels last, the order in which convolutions keep their input.
        rows = x.movedim(1, -1).unflatten(0, (-1, self.passes))
        return (rows * self._masks(rows[0])).flatten(0, 1).movedim(-1, 1)

    def _masks(self, like: Tensor) -> Tensor:
        if not like.is_cuda:
            return self._unpack(like)
        # A GPU has the memory to keep them, and would spend half its time on unpacking.
        if self._unpacked is None or self._unpacked.dtype != like.dtype:
            self._unpacked = self._unpack(like)
        return self._unpacked

    def _unpack(self, like: Tensor) -> Tensor:
        if self._packed is None or self._packed.device != like.device:
            # NumPy promises that a bit generator's raw stream never changes; torch's differs by device.
            raw = np.random.PCG64(self.seed).random_raw(math.ceil(like.numel() / 4))
            kept = raw.astype("<u8", copy=False).view("<u2") >= round(self.rate * 2**16)
            self._packed = torch.from_numpy(np.packbits(kept, bitorder="little")).to(like.device)
        byte, bit = torch.arange(256, device=like.device), torch.arange(8, device=like.device)
        factors = ((byte[:, None] >> bit & 1) / (1 - self.rate)).to(like.dtype)
        return factors.index_select(0, self._packed.int()).flatten()[: like.numel()].view(like.shape)
