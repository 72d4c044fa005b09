"""The ranking function f of Kadota et al., with MC dropout."""

import itertools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from endorank.frames.cleaning import squared
from endorank.frames.decoding import Pixels
from endorank.ranker.backbones import DenseNet, Dinov2
from endorank.ranker.card import Card
from endorank.ranker.dropout import SeededDropout


class Ranker(nn.Module):
    """A backbone under a linear head, which gives a worse frame a higher score.

    In shapes, B is the number of frames and T that of dropout passes.
    """

    centres: Tensor  # [T]: each pass's mean score over training frames

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        network = card.network
        layer_numbers = itertools.count()

        def new_dropout(rate: float) -> SeededDropout:
            return SeededDropout(rate, network.passes, seed=(card.mask_seed, next(layer_numbers)))

        backbone_class = Dinov2 if network.backbone == "dinov2" else DenseNet
        self.backbone = backbone_class(network, new_dropout)
        self.drop_features = new_dropout(network.dropout)
        self.head = nn.Linear(self.backbone.width, 1, bias=False)  # a bias cancels in every pair
        nn.init.zeros_(self.head.weight)
        # Each mask shifts all scores alike. Taking that out leaves the spread that bears on order.
        self.register_buffer("centres", torch.zeros(network.passes))

    def inputs(self, frames: Sequence[Pixels]) -> Tensor:
        """Resize and normalise frames, to [B, 3, side, side]. This is all that a model adds to cleaning."""
        side = self.card.network.side
        device = self.centres.device
        squares = [frame if frame.shape == (side, side, 3) else squared(frame, side) for frame in frames]
        pixels = torch.from_numpy(np.stack(squares)).to(device)  # [B, side, side, 3], from 0 to 255

        preprocessing = self.card.preprocessing
        mean, std = 255 * torch.tensor([preprocessing.mean, preprocessing.std]).to(device, non_blocking=True)
        normalised = (pixels - mean) / std
        return normalised.permute(0, 3, 1, 2)

    def forward(self, images: Tensor, patch_share: float = 1.0) -> Tensor:
        """Score images for training: one pass with fresh masks, to [B]."""
        state = self.backbone.trunk(images, patch_share)
        features = self.backbone.stochastic(state, passes=1)
        return self._score(features)

    def passes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Score images with MC dropout.

        Returns each pass's centred score [B, T], and the features averaged over the passes [B, width].
        """
        if self.training:
            raise RuntimeError("scoring needs eval(): the stored masks, and no batch statistics")
        passes = self.card.network.passes
        state = self.backbone.trunk(images, patch_share=1.0)
        features = self.backbone.stochastic(state, passes).float()  # [B * T, width]

        by_frame = (len(images), passes)
        scores = self._score(features).view(by_frame) - self.centres
        mean_features = features.unflatten(0, by_frame).mean(dim=1)
        return scores, mean_features

    def _score(self, features: Tensor) -> Tensor:
        """Apply the head in full precision: [rows, width] to [rows]."""
        with torch.autocast(features.device.type, enabled=False):
            return self.head(self.drop_features(features.float())).squeeze(1)
