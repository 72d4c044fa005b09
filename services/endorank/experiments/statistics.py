"""Intervals and tests on held-out frames. Frames of one patient are not independent, so patients are resampled."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endorank.datasets.dataset import Dataset
from endorank.datasets.listing import Split
from endorank.selection.checks import Floats
from endorank.training.metrics import accuracy_by_grades, mean_accuracies

RESAMPLES = 400
MAX_PAIRS = 20_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


def estimate(runs: Sequence[Floats]) -> Estimate:
    """The mean of the runs with its 95% interval. Each run is its value, then its value in each resample."""
    known = ~np.isnan(runs)
    means = np.where(known, runs, 0).sum(axis=0) / np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    resampled = means[1:][~np.isnan(means[1:])]
    return Estimate(
        means[0], *(np.quantile(resampled, [0.025, 0.975]) if len(resampled) else (np.nan, np.nan))
    )


class HeldOut:
    """One fold's test frames. All its runs share the resamples and the pairs, so differences are paired."""

    def __init__(self, dataset: Dataset) -> None:
        samples, self.grades = zip(*dataset.graded(Split.TEST), strict=True)
        self.levels = np.array([grade.value for grade in self.grades])
        patients, patient_of = np.unique([sample.group for sample in samples], return_inverse=True)
        draws = np.random.default_rng(0).multinomial(
            len(patients), np.full(len(patients), 1 / len(patients)), RESAMPLES
        )
        self._counts = np.vstack([np.ones(len(patients), int), draws])[
            :, patient_of
        ]  # [1 + resamples, frames]

    def accuracies(self, scores: Floats) -> Floats:
        """[2, 1 + resamples]: overall and neighbouring."""
        found = (
            accuracy_by_grades(scores.repeat(counts), self.levels.repeat(counts)) for counts in self._counts
        )
        return np.array([mean_accuracies(accuracy) if accuracy else (np.nan, np.nan) for accuracy in found]).T

    def disjoint_outcomes(self, scores: Floats) -> NDArray[np.bool_]:
        """Right or wrong on pairs that share no frame, as McNemar's test assumes."""
        milder, worse = self._disjoint_pairs.T
        return scores[worse] > scores[milder]

    def error_detection(self, passes: Floats) -> Floats:
        """[3, 1 + resamples]: the AUROC for wrongly ordered pairs of gap / spread, gap, and gap / shuffled spread."""
        rng = np.random.default_rng(0)
        milder, worse = rng.integers(len(passes), size=(2, MAX_PAIRS))
        ordered = self.levels[milder] < self.levels[worse]
        milder, worse = milder[ordered], worse[ordered]
        differences = passes[worse] - passes[milder]
        gap, spread = differences.mean(axis=1), differences.std(axis=1) + 1e-9
        weights = self._counts[:, milder] * self._counts[:, worse]
        return np.array(
            [auroc(np.abs(gap) / by, gap > 0, weights) for by in (spread, 1.0, rng.permutation(spread))]
        )

    @cached_property
    def _disjoint_pairs(self) -> NDArray[np.intp]:
        waiting, pairs = list[int](), []  # those waiting all have one grade
        for frame in np.random.default_rng(0).permutation(len(self.levels)).tolist():
            if waiting and self.levels[waiting[-1]] != self.levels[frame]:
                pairs.append(sorted([waiting.pop(), frame], key=lambda row: self.levels[row]))
            else:
                waiting.append(frame)
        return np.array(pairs, np.intp)


def auroc(confidence: Floats, right: NDArray[np.bool_], weights: NDArray[np.int_]) -> Floats:
    """The chance that a right pair has more confidence than a wrong one, for each row of [rows, pairs] weights."""
    order = np.argsort(confidence)
    rights, wrongs = weights[:, order] * right[order], weights[:, order] * ~right[order]
    both = rights.sum(axis=1) * wrongs.sum(axis=1)
    return (rights * wrongs.cumsum(axis=1)).sum(axis=1) / np.where(both, both, np.nan)
