"""Dropout that is random in training, and the same T masks ever after."""

import math

import numpy as np
import torch
from torch import Tensor, nn

_DRAW_BITS = 16  # of the random number that decides one unit
_DRAWS_PER_WORD = 64 // _DRAW_BITS


class SeededDropout(nn.Module):
    """Dropout whose masks in evaluation come from a seed, so that a frame always gets the same score.

    In evaluation the input is [B * T, channels, ...]: each frame's T passes in a row. Pass t gets mask t.
    """

    def __init__(self, rate: float, passes: int, seed: tuple[int, int]) -> None:
        super().__init__()
        self.rate = rate
        self.passes = passes
        self.seed = seed
        self._packed: Tensor | None = None  # a bit per unit: DenseNet's masks have 550 million
        self._unpacked: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return nn.functional.dropout(x, self.rate)
        channels_last = x.movedim(1, -1)  # the order in which convolutions keep their input
        by_frame = channels_last.unflatten(0, (-1, self.passes))  # [B, T, ..., channels]
        masked = by_frame * self._masks(like=by_frame[0])
        return masked.flatten(0, 1).movedim(-1, 1)

    def _masks(self, like: Tensor) -> Tensor:
        """The T masks, shaped as `like`: 0 for a dropped unit, and 1 / (1 - rate) for a kept one."""
        if not like.is_cuda:
            return self._unpack(like)
        # A GPU has the memory to keep them, and would spend half its time on unpacking.
        if self._unpacked is None or self._unpacked.dtype != like.dtype:
            self._unpacked = self._unpack(like)
        return self._unpacked

    def _unpack(self, like: Tensor) -> Tensor:
        """Expand the packed bits to masks, by looking up eight factors for each byte."""
        units = like.numel()
        if self._packed is None or self._packed.device != like.device:
            self._packed = self._draw(units).to(like.device)
        every_byte = torch.arange(256, device=like.device)
        every_bit = torch.arange(8, device=like.device)
        bits = (every_byte[:, None] >> every_bit) & 1  # [256, 8]
        factors_by_byte = (bits / (1 - self.rate)).to(like.dtype)
        factors = factors_by_byte.index_select(0, self._packed.int()).flatten()
        return factors[:units].view(like.shape)

    def _draw(self, units: int) -> Tensor:
        """Draw which units are kept, as bits packed into bytes."""
        # NumPy promises that a bit generator's raw stream never changes; torch's differs by device.
        words = np.random.PCG64(self.seed).random_raw(math.ceil(units / _DRAWS_PER_WORD))
        draws = words.astype("<u8", copy=False).view("<u2")  # little-endian on every machine
        kept = draws >= round(self.rate * 2**_DRAW_BITS)
        return torch.from_numpy(np.packbits(kept, bitorder="little"))
