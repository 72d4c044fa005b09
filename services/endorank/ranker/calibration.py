"""From scores to grade probabilities: a proportional-odds model, fitted to a few graded frames."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.errors import NotReady
from endorank.ranker.grades import Grade
from endorank.values import Value

Floats = NDArray[np.float64]

MIN_GRADES = 8
_MIN_FOR_MEDIAN = 5  # frames of one level
# A weak prior on the standardised slope: a few grades are often perfectly separable, and would
# otherwise give probabilities of exactly 0 and 1.
_SLOPE_PRIOR_SD = 5.0
_LOG_SLOPE_BOUNDS = (-5, 5)
_LOG_GAP_BOUNDS = (-10, 8)


class Calibration(Value):
    """A map from scores to grades, in which P(grade <= levels[i]) = sigmoid(slope * (cuts[i] - score))."""

    levels: tuple[int, ...]
    cuts: tuple[float, ...]  # the scores at which one level gives way to the next
    slope: float

    def probabilities(self, scores: ArrayLike) -> Floats:
        """Each level's probability: scores [frames] to [frames, levels]."""
        cumulative = _cumulative(np.asarray(scores, float), np.array(self.cuts), self.slope)
        return np.diff(cumulative, axis=1)

    def grades(self, scores: ArrayLike) -> NDArray[np.int_]:
        """Each frame's median level. Unlike the likeliest level, it passes through every level in turn."""
        cuts_below = np.searchsorted(self.cuts, np.asarray(scores, float))
        return np.array(self.levels)[cuts_below]

    def has_level_for(self, grade: Grade) -> bool:
        """Whether the grade allows one of the levels. Any other took no part in the fit."""
        return grade.low in self.levels or grade.high in self.levels


def calibrate(scores: ArrayLike, grades: Sequence[Grade], unit: str = "graded frames") -> Calibration:
    """Fit a calibration to the scores [frames] of graded frames.

    A grade between levels counts as either of them. A level that is never given outright is left out.
    `unit` is what an error calls the things that were graded.
    """
    levels = np.array(sorted({grade.low for grade in grades if grade.low == grade.high}))
    # Frame i's grade allows levels[start[i]:stop[i]].
    start = np.searchsorted(levels, [grade.low for grade in grades])
    stop = np.searchsorted(levels, [grade.high for grade in grades], side="right")
    usable = start < stop
    if len(levels) < 2 or usable.sum() < MIN_GRADES:
        raise NotReady(
            f"calibration needs {MIN_GRADES} {unit} of at least two levels; "
            f"there are {usable.sum()} of {len(levels)} levels"
        )

    values = np.asarray(scores, float)[usable]
    centre = values.mean()
    spread = values.std() or 1.0
    standardised = (values - centre) / spread
    cuts, slope = _fit(standardised, start[usable], stop[usable], len(levels))
    cuts = _with_reachable_top(cuts, standardised, start[usable])
    return Calibration(levels=levels.tolist(), cuts=(cuts * spread + centre).tolist(), slope=slope / spread)


def _fit(
    scores: Floats, start: NDArray[np.intp], stop: NDArray[np.intp], levels: int
) -> tuple[Floats, float]:
    """The most probable cuts [levels - 1] and slope for standardised scores.

    Frame i's level is known to be in range(start[i], stop[i]). All three arrays are [frames].
    """
    from scipy.optimize import minimize  # slow to import, and clients only read calibrations

    frames = np.arange(len(scores))

    def negative_log_posterior(parameters: Floats) -> float:
        cuts, slope = _cuts_and_slope(parameters)
        cumulative = _cumulative(scores, cuts, slope)
        likelihood = cumulative[frames, stop] - cumulative[frames, start]
        prior_cost = (slope / _SLOPE_PRIOR_SD) ** 2 / 2
        return float(-np.log(likelihood + 1e-12).sum() + prior_cost)

    # Start from a slope of 1, and cuts that rise evenly from -1.
    gaps = levels - 2
    initial = np.array([0.0, -1.0] + [np.log(2 / levels)] * gaps)
    bounds = [_LOG_SLOPE_BOUNDS, (None, None)] + [_LOG_GAP_BOUNDS] * gaps
    return _cuts_and_slope(minimize(negative_log_posterior, initial, bounds=bounds).x)


def _with_reachable_top(cuts: Floats, scores: Floats, places: NDArray[np.intp]) -> Floats:
    """The cuts, with the last lowered to the worst level's median score, unless the next level needs the room.

    The worst level is usually rare, and scores level off there, so the fit may put its cut beyond every frame.
    `places` has each frame's place among the levels.
    """
    *lower_cuts, last = cuts
    of_worst = scores[places == len(cuts)]
    of_next = scores[places == len(cuts) - 1]
    room_ends = max([np.median(of_next), *lower_cuts])
    if len(of_worst) >= _MIN_FOR_MEDIAN and room_ends < np.median(of_worst) < last:
        return np.array([*lower_cuts, np.median(of_worst)])
    return cuts


def _cuts_and_slope(parameters: Floats) -> tuple[Floats, float]:
    """Decode the optimiser's parameters. Their logarithms keep the slope positive and the cuts in order."""
    log_slope, first_cut, *log_gaps = parameters
    cuts = np.cumsum([first_cut, *np.exp(log_gaps)])
    return cuts, float(np.exp(log_slope))


def _cumulative(scores: Floats, cuts: Floats, slope: float) -> Floats:
    """The probability of lying below each level, and then 1: scores [frames] to [frames, levels + 1]."""
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])
    logits = slope * (edges - scores[:, None])
    return 0.5 + 0.5 * np.tanh(logits / 2)  # the sigmoid, in a form that cannot overflow
