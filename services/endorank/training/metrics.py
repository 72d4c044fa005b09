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
    frames: int
    overall: float  # pair accuracy, averaged over all pairs of grades
    neighbouring: float  # and over adjacent grades
    by_grades: dict[str, float]
    spearman: float
    kappa: float | None = None
    calibration_error: float | None = None


def evaluate(
    scores: ArrayLike, grades: Sequence[Grade], calibration: Calibration | None = None
) -> Metrics | None:
    """None if there are fewer than two different grades."""
    values, levels = np.asarray(scores, float), np.array([grade.value for grade in grades])
    if not (accuracy := accuracy_by_grades(values, levels)):
        return None
    named, (overall, neighbouring) = {grade.value: grade for grade in grades}, mean_accuracies(accuracy)
    return Metrics(
        frames=len(values),
        overall=overall,
        neighbouring=neighbouring,
        by_grades={f"{named[low]} v {named[high]}": share for (low, high), share in accuracy.items()},
        spearman=spearman(values, levels),
        kappa=calibration and quadratic_kappa(calibration.grades(values), grades),
        calibration_error=calibration and calibration_error(calibration, values, grades),
    )


def accuracy_by_grades(scores: np.ndarray, levels: np.ndarray) -> dict[tuple[float, float], float]:
    by_level = {level: scores[levels == level] for level in np.unique(levels).tolist()}
    return {
        (low, high): pair_accuracy(by_level[low], by_level[high]) for low, high in combinations(by_level, 2)
    }


def mean_accuracies(accuracy: dict[tuple[float, float], float]) -> tuple[float, float]:
    """Overall, and neighbouring."""
    levels = sorted({level for pair in accuracy for level in pair})
    return fmean(accuracy.values()), fmean(accuracy[pair] for pair in pairwise(levels))


def pair_accuracy(milder: np.ndarray, worse: np.ndarray) -> float:
    """The share of all (milder, worse) pairs in the right order; equal scores count half."""
    milder = np.sort(milder)
    below = np.searchsorted(milder, worse, "left") + np.searchsorted(milder, worse, "right")
    return float(below.mean() / 2 / len(milder))


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    from scipy.stats import spearmanr  # slow to import

    return float(spearmanr(first, second).statistic) if np.ptp(first) and np.ptp(second) else 0.0


def quadratic_kappa(estimated: np.ndarray, grades: Sequence[Grade]) -> float:
    """A grade between levels is met by either, and else counts as the nearer one."""
    low, high = np.array(grades).T
    true = np.clip(estimated, low, high)
    by_chance = estimated.var() + true.var() + (estimated.mean() - true.mean()) ** 2
    return float(1 - np.mean((estimated - true) ** 2) / by_chance) if by_chance else 0.0


def calibration_error(
    calibration: Calibration, scores: np.ndarray, grades: Sequence[Grade], bins: int = 10
) -> float:
    """The gap between the likeliest level's probability and how often it is right, over equal-width bins."""
    probabilities = calibration.probabilities(scores)
    likeliest, confidence = (
        np.array(calibration.levels)[probabilities.argmax(axis=1)],
        probabilities.max(axis=1),
    )
    low, high = np.array(grades).T
    gaps = confidence - ((low <= likeliest) & (likeliest <= high))
    return float(
        np.abs(np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), gaps)).sum() / len(scores)
    )


def mcnemar(first_right: np.ndarray, second_right: np.ndarray) -> float:
    """The exact, two-sided p-value that two models are equally often right on the same pairs."""
    from scipy.stats import binomtest

    only_first, only_second = (
        int((first_right & ~second_right).sum()),
        int((second_right & ~first_right).sum()),
    )
    return float(binomtest(only_first, only_first + only_second).pvalue) if only_first + only_second else 1.0
