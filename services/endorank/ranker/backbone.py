"""What a ranker needs of the network that turns its images into features.

In shapes, B is the number of frames and T that of dropout passes.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

NewDropout = Callable[[float], nn.Module]  # makes a dropout layer with this rate


class Backbone(nn.Module, ABC):
    """A network cut in two: a trunk, which runs once for a frame, and a stochastic part, which runs for each pass."""

    frames_per_batch: int
    width: int  # of the features

    @abstractmethod
    def load_pretrained(self, file: Path) -> None:
        """Load those of the published weights that are in use."""

    @abstractmethod
    def round_for_scoring(self, dtype: torch.dtype) -> None:
        """Convert the costly layers to `dtype`, in place."""

    @abstractmethod
    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        """Run the part that has no dropout, on images [B, 3, side, side]."""

    @abstractmethod
    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        """From the trunk's output to features [B * T, width]."""

    @abstractmethod
    def heat_map(self, image: Tensor, passes: int, head: Tensor) -> Tensor:
        """How much each part of an image [1, 3, side, side] raises its score under the head [width]."""

    def layers_from_last(self) -> list[nn.Module]:
        """The parts that each have a learning rate. Unless a backbone says otherwise, it is one part."""
        return [self]
