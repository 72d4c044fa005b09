"""The ranking function f of Kadota et al., with MC dropout."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels
from endorank.ranker.any_timm import AnyTimm
from endorank.ranker.backbone import Backbone, NewDropout
from endorank.ranker.card import FORMAT_VERSION, Card, Network
from endorank.ranker.densenet import DenseNet
from endorank.ranker.dinov2 import Dinov2
from endorank.ranker.dropout import SeededDropout
from endorank.ranker.gate import USABLE, Gate


class Passes(NamedTuple):
    """What scoring gives for B frames."""

    scores: Tensor  # [B, T]: each pass's centred score
    features: Tensor  # [B, width]: the head's input, averaged over the passes
    verdicts: Tensor  # [B]: the gate's, as places in its card's `verdicts`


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

        self.backbone = _backbone(network, new_dropout)
        self.drop_features = new_dropout(network.dropout)
        self.head = nn.Linear(self.backbone.width, 1, bias=False)  # a bias cancels in every pair
        nn.init.zeros_(self.head.weight)
        # Each mask shifts all scores alike. Taking that out leaves the spread that bears on order.
        self.register_buffer("centres", torch.zeros(network.passes))
        self.gate = Gate(card.gate, self.dinov2.description_width) if card.gate else None

    @property
    def dinov2(self) -> Dinov2:
        """The backbone, for the gate and for int8, which no other has."""
        if not isinstance(self.backbone, Dinov2):
            raise TypeError(f"the backbone is {self.card.network.backbone}, not DINOv2")
        return self.backbone

    def set_gate(self, gate: Gate | None) -> None:
        self.gate = gate
        self.card = self.card.changed(gate=gate.card if gate else None, format_version=FORMAT_VERSION)

    def inputs(self, frames: Sequence[Pixels]) -> Tensor:
        """Square and normalise frames, to [B, 3, side, side]. Those of that size are taken as squared already."""
        if any(frame.dtype != np.uint8 for frame in frames):
            raise InvalidInput("a frame is an array of uint8, from 0 to 255")
        side = self.card.network.side
        device = self.centres.device
        squares = [frame if frame.shape == (side, side, 3) else self.card.square(frame) for frame in frames]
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

    def passes(self, images: Tensor) -> Passes:
        """Score images with MC dropout, and put them to the gate."""
        if self.training:
            raise RuntimeError("scoring needs eval(): the stored masks, and no batch statistics")
        passes = self.card.network.passes
        state = self.backbone.trunk(images, patch_share=1.0)
        features = self.backbone.stochastic(state, passes).float()  # [B * T, width]

        by_frame = (len(images), passes)
        scores = self._score(features).view(by_frame) - self.centres
        mean_features = features.unflatten(0, by_frame).mean(dim=1)
        if self.gate is None:
            return Passes(scores, mean_features, torch.full((len(images),), USABLE, device=images.device))
        return Passes(scores, mean_features, self.gate(self.dinov2.describe(state)))

    def describe(self, images: Tensor) -> Tensor:
        """What a gate judges these images by, as [B, the backbone's description width]."""
        return self.dinov2.describe(self.backbone.trunk(images, patch_share=1.0))

    def heat_map(self, image: Tensor) -> Tensor:
        """How much each part of a frame raises its score, as [rows, columns], from its image [1, 3, side, side].

        The rim, which the image lacks, takes the heat of the nearest part.
        """
        heat = self.backbone.heat_map(image, self.card.network.passes, self.head.weight[0])
        seen = 1 - 2 * self.card.preprocessing.rim
        if seen == 1:
            return heat
        zoom_out = torch.eye(2, 3, device=heat.device)[None] / seen
        cells = [round(count / seen) for count in heat.shape]
        places = nn.functional.affine_grid(zoom_out, [1, 1, *cells], align_corners=False)
        whole = nn.functional.grid_sample(
            heat[None, None], places, padding_mode="border", align_corners=False
        )
        return whole[0, 0]

    def _score(self, features: Tensor) -> Tensor:
        """Apply the head in full precision: [rows, width] to [rows]."""
        with torch.autocast(features.device.type, enabled=False):
            return self.head(self.drop_features(features.float())).squeeze(1)


def _backbone(network: Network, new_dropout: NewDropout) -> Backbone:
    if network.backbone == "dinov2":
        return Dinov2(network, new_dropout)
    if network.backbone == "densenet":
        return DenseNet(network, new_dropout)
    return AnyTimm(network)
