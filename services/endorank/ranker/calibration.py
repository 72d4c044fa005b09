"""From scores to grade probabilities: a proportional-odds model, fitted to a few graded frames."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.errors import NotReady
from endorank.ranker.grades import Grade
from endorank.values import Value

MIN_GRADES = 8
# A weak prior on the standardised slope: a few grades are often perfectly separable, and would
# otherwise give probabilities of exactly 0 and 1.
_SLOPE_PRIOR_SD = 5.0


class Calibration(Value):
    """P(grade <= levels[i]) = sigmoid(slope * (cuts[i] - score))."""

    levels: tuple[int, ...]
    cuts: tuple[float, ...]
    slope: float

    def probabilities(self, scores: ArrayLike) -> NDArray[np.float64]:
        """[frames] to [frames, levels]."""
        return np.diff(_cumulative(np.asarray(scores, float), np.array(self.cuts), self.slope), axis=1)

    def grades(self, scores: ArrayLike) -> NDArray[np.int_]:
        """The median of each frame's distribution, which never falls as the score rises."""
        return np.array(self.levels)[np.searchsorted(self.cuts, np.asarray(scores, float))]


def calibrate(scores: ArrayLike, grades: Sequence[Grade]) -> Calibration:
    """A grade between levels counts as either of them. A level never given outright is left out."""
    from scipy.optimize import minimize  # slow to import, and clients only read calibrations

    levels = np.array(sorted({grade.low for grade in grades if grade.low == grade.high}))
    first = np.searchsorted(levels, [grade.low for grade in grades])
    after_last = np.searchsorted(levels, [grade.high for grade in grades], side="right")
    usable = first < after_last
    if len(levels) < 2 or usable.sum() < MIN_GRADES:
        raise NotReady(
            f"calibration needs {MIN_GRADES} graded frames of at least two levels; "
            f"there are {usable.sum()} of {len(levels)}"
        )
    values, first, after_last = np.asarray(scores, float)[usable], first[usable], after_last[usable]
    centre, spread = values.mean(), values.std() or 1.0
    standard, rows = (values - centre) / spread, np.arange(len(values))

    def unpack(free: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
        return np.cumsum([free[1], *np.exp(free[2:])]), float(np.exp(free[0]))

    def cost(free: NDArray[np.float64]) -> float:
        cuts, slope = unpack(free)
        below = _cumulative(standard, cuts, slope)
        likelihood = below[rows, after_last] - below[rows, first]
        return float(-np.log(likelihood + 1e-12).sum() + (slope / _SLOPE_PRIOR_SD) ** 2 / 2)

    start = np.array([0.0, -1.0, *[np.log(2 / len(levels))] * (len(levels) - 2)])
    bounds = [(-5, 5), (None, None), *[(-10, 8)] * (len(levels) - 2)]
    cuts, slope = unpack(minimize(cost, start, bounds=bounds).x)
    return Calibration(levels=levels.tolist(), cuts=(cuts * spread + centre).tolist(), slope=slope / spread)


def _cumulative(scores: NDArray[np.float64], cuts: NDArray[np.float64], slope: float) -> NDArray[np.float64]:
    """[frames, levels + 1], rising from 0 to 1."""
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])
    return 0.5 + 0.5 * np.tanh(slope * (edges - scores[:, None]) / 2)
