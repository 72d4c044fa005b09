"""Hoi et al.'s greedy maximisation of their submodular stand-in for the Fisher information."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.selection.checks import Floats, checked

_TIE = 1e-12  # gains this close, relatively, differ only by rounding; the lower index wins
_BLOCK = 32  # candidates per matrix product
# Bounds are worked out in float32, and then raised by more than its rounding and its underflow can take.
_RELATIVE_MARGIN = 1e-4
_ABSOLUTE_MARGIN = 1e-20
_MIN_DELTA_FOR_FLOAT32 = 1e-5


def fisher_greedy(features: ArrayLike, weights: ArrayLike, k: int, delta: float) -> NDArray[np.intp]:
    """Pick k rows, in order, as the plain greedy algorithm does for Hoi et al., eq. 6.

    `features` is x [n, d], with rows of unit length; `weights` is w [n], each p(1 - p). For a set S of rows,

        f(S) = sum(w) / delta - sum over i not in S of w[i] / covered[i]
        covered[i] = delta + sum over j in S of w[j] (x[i] . x[j])^2

    The search is lazy: it estimates a row's gain only if its upper bound can still beat the best, and
    computes it exactly only if the estimate can.
    """
    x, w = checked(features, weights, k)
    if not 0 < delta < np.inf:
        raise ValueError(f"delta must be positive, not {delta}")
    if not np.allclose(np.linalg.norm(x, axis=1), 1, atol=1e-3):
        raise ValueError("each row of features must have unit length")
    covered = np.full(len(x), float(delta))
    unpicked = w.copy()  # the weights, with 0 for each row that has left the sum
    bounds = np.full(len(x), np.inf)  # on each row's gain
    picks = np.empty(k, np.intp)
    rough_x: Floats = x.astype(np.float32 if delta >= _MIN_DELTA_FOR_FLOAT32 else np.float64, order="F")
    for step in range(k):
        rough = _Sum(rough_x, unpicked.astype(rough_x.dtype), covered.astype(rough_x.dtype))
        # Gains only fall as S grows, so an earlier bound or gain is still a bound.
        np.minimum(bounds, _raised(rough.quadratic_bounds()), out=bounds)
        rows = _contenders(rough, bounds, rows_left=len(x) - step)
        pick = _best_of(rows, _Sum(x, unpicked, covered))
        picks[step] = pick
        covered += w[pick] * (x @ x[pick]) ** 2
        unpicked[pick] = 0
        bounds[pick] = -np.inf
    return picks


class _Sum(NamedTuple):
    """The sum of eq. 6 at one step: x [n, d], the weights of the rows that are still in it, and `covered`."""

    x: Floats
    w: Floats
    covered: Floats

    def gains(self, rows: NDArray[np.intp]) -> Floats:
        """The gain f(S + row) - f(S), for each of [rows].

        A pick adds to covered[i], which takes the share added / (added + covered[i]) off term i.
        The formula in the paper's "Remark" is not this gain.
        """
        x, w, covered = self
        # One [rows, n] array is reused for each step.
        added = (x[rows] * np.sqrt(w[rows, None])) @ x.T
        np.square(added, out=added)
        share = np.divide(added, added + covered, out=added)
        share[np.arange(len(rows)), rows] = 1  # a row's own term goes altogether
        return share @ (w / covered)

    def quadratic_bounds(self) -> Floats:
        """An upper bound on every row's gain, [n].

        It takes added / covered[i] for the share in `gains`, which makes all n sums one quadratic form.
        """
        x, w, covered = self
        scaled = x.T * (np.sqrt(w) / covered)
        form = scaled @ scaled.T  # [d, d]
        own_term = w / covered
        other_terms = w * np.einsum("dn,dn->n", form @ x.T, x.T)
        return own_term + other_terms


def _contenders(rough: _Sum, bounds: Floats, rows_left: int) -> NDArray[np.intp]:
    """The rows whose gain may be the greatest. Each estimate tightens that row's entry in `bounds` [n]."""
    order = np.argsort(-bounds)[:rows_left]  # picked rows sort last
    best_at_least = 0.0
    examined = 0
    while examined < len(order) and bounds[order[examined]] >= best_at_least:
        block = order[examined : examined + _BLOCK]
        estimates = rough.gains(block)
        bounds[block] = np.minimum(bounds[block], _raised(estimates))
        best_at_least = max(best_at_least, float(estimates.max()) * (1 - _RELATIVE_MARGIN) - _ABSOLUTE_MARGIN)
        examined += len(block)
    estimated = order[:examined]
    return estimated[bounds[estimated] >= best_at_least]


def _best_of(rows: NDArray[np.intp], exact: _Sum) -> int:
    """The one of these rows that has the greatest gain."""
    if len(rows) == 1:
        return int(rows[0])
    blocks = np.split(rows, range(_BLOCK, len(rows), _BLOCK))
    gains = np.concatenate([exact.gains(block) for block in blocks])
    return int(rows[gains >= gains.max() * (1 - _TIE)].min())


def _raised(estimates: Floats) -> Floats:
    return estimates.astype(np.float64) * (1 + _RELATIVE_MARGIN) + _ABSOLUTE_MARGIN
