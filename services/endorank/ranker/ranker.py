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
    centres: Tensor

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        network, layers = card.network, itertools.count()

        def new_dropout(rate: float) -> SeededDropout:
            return SeededDropout(rate, network.passes, (card.mask_seed, next(layers)))

        self.backbone = (Dinov2 if network.backbone == "dinov2" else DenseNet)(network, new_dropout)
        self.drop_features = new_dropout(network.dropout)
        self.head = nn.Linear(self.backbone.width, 1, bias=False)  # a bias cancels in every pair
        nn.init.zeros_(self.head.weight)
        # Each mask shifts all scores alike. Taking that out leaves the spread that bears on order.
        self.register_buffer("centres", torch.zeros(network.passes))

    def inputs(self, frames: Sequence[Pixels]) -> Tensor:
        """All that a model adds to cleaning: resize and normalise, to [B, 3, side, side]."""
        side, preprocessing, device = self.card.network.side, self.card.preprocessing, self.centres.device
        resized = torch.from_numpy(np.stack([squared(frame, side) for frame in frames])).to(device)
        mean, std = 255 * torch.tensor([preprocessing.mean, preprocessing.std]).to(device, non_blocking=True)
        return ((resized - mean) / std).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, patch_share: float = 1.0) -> Tensor:
        """Training: one pass with fresh masks, to [B]."""
        return self._score(self.backbone.stochastic(self.backbone.trunk(images, patch_share), 1))

    def passes(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Scoring: the T centred passes [B, T], and the head's input averaged over them [B, width]."""
        if self.training:
            raise RuntimeError("scoring needs eval(): the stored masks, and no batch statistics")
        shape = (len(images), self.card.network.passes)
        features = self.backbone.stochastic(self.backbone.trunk(images, 1.0), shape[1]).float()
        return self._score(features).view(shape) - self.centres, features.unflatten(0, shape).mean(dim=1)

    def _score(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return self.head(self.drop_features(features.float())).squeeze(1)
