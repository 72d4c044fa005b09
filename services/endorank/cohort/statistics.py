"""Estimates with two-sided 95% intervals. The patient is the unit of each.

endorank-client has no SciPy, so these are written out, and the tests hold them against it.
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist, fmean, variance
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
_Z = NormalDist().inv_cdf(0.975)
_MIN_DEFINED_SHARE = 0.95  # of the resamples; an interval from fewer would be too narrow


class Estimate(NamedTuple):
    """A value, with its interval if the data allow one."""

    value: float
    low: float | None = None
    high: float | None = None


class Share(NamedTuple):
    """Some of a total, which must not be 0."""

    some: int
    total: int

    def estimate(self) -> Estimate:
        """The proportion, with Wilson's score interval."""
        return Estimate(self.some / self.total, *self._wilson())

    def minus(self, other: "Share") -> Estimate:
        """The difference from an independent proportion, with Newcombe's hybrid score interval (method 10)."""
        first = self.some / self.total
        second = other.some / other.total
        first_low, first_high = self._wilson()
        second_low, second_high = other._wilson()
        difference = first - second
        below = math.hypot(first - first_low, second_high - second)
        above = math.hypot(first_high - first, second - second_low)
        return Estimate(difference, difference - below, difference + above)

    def fisher_p(self, other: "Share") -> float:
        """The two-sided p-value of Fisher's exact test that two independent proportions are equal."""
        both = self.some + other.some
        # The number of ways in which each count could fall to the first group. Whole numbers tie exactly.
        ways = [math.comb(self.total, some) * math.comb(other.total, both - some) for some in range(both + 1)]
        return sum(count for count in ways if count <= ways[self.some]) / sum(ways)

    def _wilson(self) -> tuple[float, float]:
        centre = self.some + _Z**2 / 2
        half_width = _Z * math.sqrt(self.some * (1 - self.some / self.total) + _Z**2 / 4)
        scale = self.total + _Z**2
        return max((centre - half_width) / scale, 0), min((centre + half_width) / scale, 1)


def mean(values: Sequence[float]) -> Estimate:
    """The mean of one value or more, with Student's t interval if they differ."""
    if len(set(values)) == 1:
        return Estimate(values[0])
    return _with_t_interval(fmean(values), _variance_of_mean(values), len(values) - 1)


def difference_of_means(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The mean of the first values minus that of the second, with Welch's interval if each has some spread."""
    difference = fmean(first) - fmean(second)
    if len(set(first)) == 1 or len(set(second)) == 1:
        return Estimate(difference)
    total = _variance_of_mean(first) + _variance_of_mean(second)
    # The Welch-Satterthwaite equation.
    freedom = total**2 / sum(_variance_of_mean(one) ** 2 / (len(one) - 1) for one in (first, second))
    return _with_t_interval(difference, total, freedom)


def _variance_of_mean(values: Sequence[float]) -> float:
    return variance(values) / len(values)


def _with_t_interval(value: float, its_variance: float, freedom: float) -> Estimate:
    half_width = _t_quantile(freedom) * math.sqrt(its_variance)
    return Estimate(value, value - half_width, value + half_width)


def _t_quantile(freedom: float) -> float:
    """The 97.5th percentile of Student's t, for degrees of freedom of 1 or more.

    With t = sqrt(freedom) tan(angle), the angle's density is proportional to cos(angle) ** (freedom - 1).
    """
    edges = np.linspace(0, math.pi / 2, 100_001)
    middles = (edges[1:] + edges[:-1]) / 2
    mass = np.cumsum(np.cos(middles) ** (freedom - 1))
    angle = np.interp(0.95 * mass[-1], mass, edges[1:])
    return math.sqrt(freedom) * math.tan(angle)


def by_patient(statistic: Callable[[NDArray[np.intp]], float], patient_ids: Sequence[str]) -> Estimate:
    """A statistic of some rows, with a percentile bootstrap interval that resamples whole patients.

    `statistic` is given the numbers of the rows, and returns NaN where it is undefined.
    """
    rows = np.arange(len(patient_ids))
    patients, patient_of_row = np.unique(patient_ids, return_inverse=True)
    count = len(patients)
    times_drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    resampled = np.array([statistic(rows.repeat(times[patient_of_row])) for times in times_drawn])
    defined = resampled[~np.isnan(resampled)]

    value = statistic(rows)
    if len(defined) < _MIN_DEFINED_SHARE * RESAMPLES:
        return Estimate(value)
    low, high = np.quantile(defined, [0.025, 0.975]).tolist()
    is_degenerate = math.isclose(low, high)  # as when all agree, which does not make the value certain
    return Estimate(value) if is_degenerate else Estimate(value, low, high)
