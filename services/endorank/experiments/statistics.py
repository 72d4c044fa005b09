"""Bootstrap intervals and tests on held-out frames.

Frames of one patient are not independent, so it is patients that are resampled. A bootstrapped statistic is an
array [1 + resamples]: its value on the frames as they are, and then on each resample. NaN means undefined.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.selection.checks import Floats
from endorank.training.metrics import accuracy_by_grades, mean_accuracies

RESAMPLES = 400
MAX_PAIRS = 20_000  # random pairs on which error detection is measured


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Accuracies(NamedTuple):
    """Pair accuracy over all pairs of grades and over adjacent ones, each [1 + resamples]."""

    overall: Floats
    neighbouring: Floats


class ErrorDetection(NamedTuple):
    """The AUROC for telling right pairs from wrong by three kinds of confidence, each [1 + resamples].

    The gap is the mean, over the dropout passes, of two frames' difference in score; the spread is its
    standard deviation. Shuffling the spreads among the pairs is a control.
    """

    gap_over_spread: Floats
    gap: Floats
    gap_over_shuffled_spread: Floats


def estimate(runs: Sequence[Floats]) -> Estimate:
    """The mean over runs of a statistic, [runs, 1 + resamples], with its percentile bootstrap interval."""
    defined = ~np.isnan(runs)
    means = _divide(np.where(defined, runs, 0).sum(axis=0), defined.sum(axis=0))
    value, *resampled = means
    resampled = [mean for mean in resampled if not np.isnan(mean)]
    if not resampled:
        return Estimate(value, np.nan, np.nan)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Estimate(value, low, high)


class HeldOut:
    """One fold's graded test frames. All its runs share the resamples and pairs, so differences are paired."""

    def __init__(self, dataset: Dataset) -> None:
        graded = dataset.graded(Split.TEST)
        self.grades = [grade for _, grade in graded]
        self.levels = np.array([grade.value for grade in self.grades])
        self._counts = _bootstrap_counts([sample.group for sample, _ in graded])

    def accuracies(self, scores: Floats) -> Accuracies:
        """The bootstrapped pair accuracy of scores [frames]. It is undefined in a resample with one grade."""
        means = []
        for counts in self._counts:
            accuracy = accuracy_by_grades(scores.repeat(counts), self.levels.repeat(counts))
            means.append(mean_accuracies(accuracy) if accuracy else (np.nan, np.nan))
        overall, neighbouring = np.array(means).T
        return Accuracies(overall, neighbouring)

    def disjoint_outcomes(self, scores: Floats) -> NDArray[np.bool_]:
        """Whether scores [frames] order each of some pairs rightly. These share no frame, as McNemar's test needs."""
        milder, worse = self._disjoint_pairs.T
        return scores[worse] > scores[milder]

    def error_detection(self, passes: Floats) -> ErrorDetection:
        """How well the dropout passes [frames, T] tell which random pairs they have ordered rightly."""
        rng = np.random.default_rng(0)
        first, second = rng.integers(len(passes), size=(2, MAX_PAIRS))
        first_is_milder = self.levels[first] < self.levels[second]
        milder = first[first_is_milder]
        worse = second[first_is_milder]

        differences = passes[worse] - passes[milder]  # [pairs, T]
        signed_gap = differences.mean(axis=1)
        right = signed_gap > 0
        gap = np.abs(signed_gap)
        spread = differences.std(axis=1) + 1e-9
        weights = self._counts[:, milder] * self._counts[:, worse]  # each pair's count in each resample
        return ErrorDetection(
            gap_over_spread=auroc(gap / spread, right, weights),
            gap=auroc(gap, right, weights),
            gap_over_shuffled_spread=auroc(gap / rng.permutation(spread), right, weights),
        )

    @cached_property
    def _disjoint_pairs(self) -> NDArray[np.intp]:
        """Random (milder, worse) pairs of frames, [pairs, 2], with each frame in at most one."""
        unpaired: list[int] = []  # these all have one grade
        pairs = []
        for frame in np.random.default_rng(0).permutation(len(self.levels)).tolist():
            if unpaired and self.levels[unpaired[-1]] != self.levels[frame]:
                pair = [unpaired.pop(), frame]
                pairs.append(sorted(pair, key=lambda row: self.levels[row]))
            else:
                unpaired.append(frame)
        return np.array(pairs, np.intp)


def auroc(confidence: Floats, right: NDArray[np.bool_], weights: NDArray[np.int_]) -> Floats:
    """The area under the ROC curve: the chance that a right pair has more confidence than a wrong one.

    `confidence` and `right` are [pairs]. There is one result for each row of `weights` [rows, pairs].
    """
    order = np.argsort(confidence)
    right_weights = weights[:, order] * right[order]
    wrong_weights = weights[:, order] * ~right[order]
    wrong_below = wrong_weights.cumsum(axis=1)
    concordant = (right_weights * wrong_below).sum(axis=1)
    possible = right_weights.sum(axis=1) * wrong_weights.sum(axis=1)
    return _divide(concordant, possible)


def _bootstrap_counts(patient_ids: list[str]) -> NDArray[np.int_]:
    """How often each frame counts, [1 + resamples, frames]: once, and then as often as its patient is drawn."""
    patients, patient_of_frame = np.unique(patient_ids, return_inverse=True)
    count = len(patients)
    equal_chances = np.full(count, 1 / count)
    times_drawn = np.random.default_rng(0).multinomial(count, equal_chances, RESAMPLES)
    counts_by_patient = np.vstack([np.ones(count, int), times_drawn])
    return counts_by_patient[:, patient_of_frame]


def _divide(numerator: np.ndarray, denominator: np.ndarray) -> Floats:
    """Divide, with NaN and no warning where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)
