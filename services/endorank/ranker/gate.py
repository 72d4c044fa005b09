"""The gate, which withholds frames that should not be scored, by what the trunk has seen in them anyway."""

import torch
from torch import Tensor, nn

from endorank.ranker.card import UNFAMILIAR, GateCard

COMPONENTS = 128  # the directions in which usable frames vary most
USABLE = 0  # the number of the verdict that lets a frame through


class Gate(nn.Module):
    """Two tests of a frame's description: a linear classifier of reasons, and the distance from usable frames.

    The distance is Mahalanobis's, under probabilistic PCA. So the gate holds only means, variances and
    weights over all its frames, and nothing of any single one. `training/gate.py` fits it.
    """

    centre: Tensor  # [width]: the usable frames' mean
    spread: Tensor  # [width]: and their standard deviation
    weight: Tensor  # [width, verdicts]
    bias: Tensor  # [verdicts]
    components: Tensor  # [width, COMPONENTS]
    variances: Tensor  # [COMPONENTS]: along those
    other_variance: Tensor  # along every other direction
    max_doubt: Tensor
    max_distance: Tensor

    def __init__(self, card: GateCard, width: int) -> None:
        super().__init__()
        self.card = card
        self._unfamiliar = card.verdicts.index(UNFAMILIAR)
        shapes = {
            "centre": [width],
            "spread": [width],
            "weight": [width, len(card.verdicts)],
            "bias": [len(card.verdicts)],
            "components": [width, COMPONENTS],
            "variances": [COMPONENTS],
            "other_variance": [],
            "max_doubt": [],
            "max_distance": [],
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, descriptions: Tensor) -> Tensor:
        """Each frame's verdict, as its place in `card.verdicts`: [frames, width] to [frames]."""
        probabilities = self.probabilities(descriptions)
        is_doubtful = doubt(probabilities) > self.max_doubt
        is_far = self.distance(descriptions) > self.max_distance
        likeliest_reason = 1 + probabilities[:, 1:].argmax(dim=1)
        by_distance = torch.where(is_far, self._unfamiliar, USABLE)
        return torch.where(is_doubtful, likeliest_reason, by_distance)

    def standardised(self, descriptions: Tensor) -> Tensor:
        return (descriptions - self.centre) / self.spread

    def probabilities(self, descriptions: Tensor) -> Tensor:
        """Each verdict's probability, to [frames, verdicts]."""
        return (self.standardised(descriptions) @ self.weight + self.bias).softmax(dim=1)

    def distance(self, descriptions: Tensor) -> Tensor:
        """The squared Mahalanobis distance from the usable frames, to [frames]."""
        standardised = self.standardised(descriptions)
        along = (standardised @ self.components).square()
        across = standardised.square().sum(dim=1) - along.sum(dim=1)
        return (along / self.variances).sum(dim=1) + across / self.other_variance


def doubt(probabilities: Tensor) -> Tensor:
    """The probability that a frame is unusable, for whatever reason: [frames, verdicts] to [frames]."""
    return 1 - probabilities[:, USABLE]
