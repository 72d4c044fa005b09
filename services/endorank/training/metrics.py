"""How well scores order graded frames, and how well a calibration names their grades."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from statistics import fmean

import numpy as np
from numpy.typing import ArrayLike

from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import Grade
from endorank.values import Value


class Metrics(Value):
    """A model's results on a set of graded frames."""

    frames: int
    overall: float  # pair accuracy, averaged over all pairs of grades
    neighbouring: float  # and over adjacent grades
    by_grades: dict[str, float]  # pair accuracy, under names such as "1 v 2"
    spearman: float
    kappa: float | None = None  # these two need a calibration
    calibration_error: float | None = None


def evaluate(
    scores: ArrayLike, grades: Sequence[Grade], calibration: Calibration | None = None
) -> Metrics | None:
    """Measure scores [frames] against grades. None if there are fewer than two different grades."""
    values = np.asarray(scores, float)
    levels = np.array([grade.value for grade in grades])
    accuracy = accuracy_by_grades(values, levels)
    if not accuracy:
        return None
    overall, neighbouring = mean_accuracies(accuracy)
    grade_at = {grade.value: grade for grade in grades}
    return Metrics(
        frames=len(values),
        overall=overall,
        neighbouring=neighbouring,
        by_grades={f"{grade_at[low]} v {grade_at[high]}": share for (low, high), share in accuracy.items()},
        spearman=spearman(values, levels),
        kappa=quadratic_kappa(calibration.grades(values), grades) if calibration else None,
        calibration_error=calibration_error(calibration, values, grades) if calibration else None,
    )


def accuracy_by_grades(scores: np.ndarray, levels: np.ndarray) -> dict[tuple[float, float], float]:
    """The pair accuracy for each two levels that occur, the lower first. Both arrays are [frames]."""
    by_level = {level: scores[levels == level] for level in np.unique(levels).tolist()}
    return {
        (low, high): pair_accuracy(by_level[low], by_level[high]) for low, high in combinations(by_level, 2)
    }


def mean_accuracies(accuracy: dict[tuple[float, float], float]) -> tuple[float, float]:
    """The mean pair accuracy over all pairs of levels, and over neighbouring levels only."""
    levels = sorted({level for pair in accuracy for level in pair})
    overall = fmean(accuracy.values())
    neighbouring = fmean(accuracy[pair] for pair in pairwise(levels))
    return overall, neighbouring


def pair_accuracy(milder: np.ndarray, worse: np.ndarray) -> float:
    """The share of all (milder, worse) pairs of scores that are in the right order; ties count half."""
    milder = np.sort(milder)
    # For each worse frame, how many milder ones score below it.
    below = np.searchsorted(milder, worse, "left")
    below_or_tied = np.searchsorted(milder, worse, "right")
    right = (below + below_or_tied) / 2
    return float(right.mean() / len(milder))


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's rank correlation, taken as 0 where either array is constant."""
    from scipy.stats import spearmanr  # slow to import

    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(spearmanr(first, second).statistic)


def quadratic_kappa(estimated: np.ndarray, grades: Sequence[Grade] | np.ndarray) -> float:
    """Cohen's kappa with quadratic weights: 1 - mean squared error / that expected by chance.

    `estimated` is [frames] of levels. A grade between two levels counts as the one nearer to the estimate.
    """
    low, high = np.array(grades).T
    true = np.clip(estimated, low, high)
    observed = np.mean((estimated - true) ** 2)
    by_chance = estimated.var() + true.var() + (estimated.mean() - true.mean()) ** 2
    return float(1 - observed / by_chance) if by_chance else 0.0


def calibration_error(calibration: Calibration, scores: np.ndarray, grades: Sequence[Grade]) -> float:
    """The expected calibration error of scores [frames].

    It is the gap between the likeliest level's probability and how often that level is right.
    """
    probabilities = calibration.probabilities(scores)
    likeliest = np.array(calibration.levels)[probabilities.argmax(axis=1)]
    low, high = np.array(grades).T
    right = (low <= likeliest) & (likeliest <= high)
    return confidence_gap(probabilities.max(axis=1), right)


def confidence_gap(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> float:
    """The mean gap between confidence and being right, both [frames], within bins of equal width."""
    bin_of_frame = np.minimum(confidence * bins, bins - 1).astype(int)
    gap_in_bin = np.bincount(bin_of_frame, weights=confidence - right)  # summed over its frames
    return float(np.abs(gap_in_bin).sum() / len(confidence))


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """McNemar's exact test: the two-sided p-value that two models are equally often right.

    Each array is [pairs], and says whether that model put the pair in the right order.
    """
    from scipy.stats import binomtest  # slow to import

    only_first = int((first_right & ~second_right).sum())
    only_second = int((second_right & ~first_right).sum())
    disagreements = only_first + only_second
    if disagreements == 0:
        return 1.0
    return float(binomtest(only_first, disagreements).pvalue)
