"""What scoring returns. Reading it needs no torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels

FRAMES_PER_CALL = 8  # a batch on a CPU

Heat = NDArray[np.float32]  # [rows, columns] over a whole frame; only differences within it mean anything


@dataclass(frozen=True, eq=False)
class Scores:
    """A model's T dropout passes over some frames, those frames' features, and its gate's verdicts."""

    passes: NDArray[np.float32]  # [frames, T], each pass centred
    features: NDArray[np.float32]  # [frames, width], the head's input
    unusable: NDArray[np.str_]  # [frames], the reason for which the gate withholds each, or ""

    @property
    def score(self) -> NDArray[np.float32]:
        """The mean over the passes, for each frame."""
        return self.passes.mean(axis=1)

    @property
    def uncertainty(self) -> NDArray[np.float32]:
        """The standard deviation over the passes: the square root of Kadota et al., eq. 3."""
        return self.passes.std(axis=1)

    def __len__(self) -> int:
        return len(self.passes)

    def __getitem__(self, rows: slice | NDArray[np.int_] | list[int]) -> "Scores":
        return Scores(self.passes[rows], self.features[rows], self.unusable[rows])

    @staticmethod
    def join(parts: Iterable["Scores"]) -> "Scores":
        parts = list(parts)
        passes = np.concatenate([part.passes for part in parts])
        features = np.concatenate([part.features for part in parts])
        unusable = np.concatenate([part.unusable for part in parts])
        return Scores(passes, features, unusable)


class ScoringBackend(Protocol):
    """Scores frames with a stored model, in this process or another. Live frames go first."""

    def __call__(self, model_id: str, frames: list[Pixels], *, live: bool) -> Scores: ...

    def heat_map(self, model_id: str, frame: Pixels) -> Heat:
        """How much each part of a frame raises its score."""

    def prepare(self, model_id: str) -> None:
        """Load the model now, so that no stream waits for it. Raises if scoring is out of order."""
