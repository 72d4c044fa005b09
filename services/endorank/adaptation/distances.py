"""Scoring that also says how far from its training frames the model found the unfamiliar ones."""

import copy
import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch

from endorank.frames.decoding import Pixels
from endorank.ranker.card import UNFAMILIAR
from endorank.ranker.gate import USABLE
from endorank.ranker.model import Model
from endorank.ranker.weights import pack, unpack
from endorank.scoring.loaded import LoadedModel
from endorank.scoring.scores import Scores
from endorank.studies.messages import FrameResult


class MeasuringModel(LoadedModel):
    """A loaded model that notes the distance of each frame which a higher limit would let through.

    That passes an unfamiliar frame through the network again, so it is done only if `measures`.
    """

    def __init__(self, model: Model, *, measures: bool) -> None:
        ranker = unpack(model)
        super().__init__(ranker)
        self._noted: list[float] = []  # for each frame that was scored, or NaN
        self._unlimited_gate = copy.deepcopy(ranker.gate) if measures else None
        if self._unlimited_gate:
            self._unlimited_gate.max_distance = torch.tensor(math.inf)

    def __call__(self, frames: Iterable[Pixels]) -> Scores:
        frames = list(frames)
        scores = super().__call__(frames)
        distances = np.full(len(frames), np.nan)
        unfamiliar = np.flatnonzero(scores.unusable == UNFAMILIAR)
        gate = self._unlimited_gate
        if gate and unfamiliar.size:
            descriptions = self.describe(frames[place] for place in unfamiliar)
            is_only_far = gate(descriptions) == USABLE
            distances[unfamiliar] = np.where(is_only_far, gate.distance(descriptions), np.nan)
        self._noted += distances.tolist()
        return scores

    def take_distances(self, rows: Sequence[FrameResult]) -> dict[int, float]:
        """The distances by index, given all the rows that were scored since the last call."""
        noted, self._noted = self._noted, []
        scored = [row for row in rows if row.score is not None]
        return {
            row.index: distance
            for row, distance in zip(scored, noted, strict=True)
            if row.unusable and not row.excluded and not math.isnan(distance)
        }

    def forget_distances(self) -> None:
        self._noted = []


def with_max_distance(model: Model, max_distance: float) -> Model:
    """The model with another limit for `unfamiliar`, which is kept among its weights."""
    ranker = unpack(model)
    if ranker.gate:
        ranker.gate.max_distance = torch.tensor(max_distance)
    return pack(ranker)
