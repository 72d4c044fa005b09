"""Hoi et al.'s greedy maximisation of their submodular stand-in for the Fisher information."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.selection.checks import Floats, checked

_TIE = 1e-12  # gains this close, relatively, differ only by rounding; the lower index wins
_BLOCK = 16  # candidates per matrix product
_ROUNDING_MARGIN = 1e-9  # keeps a bound above the gain that it bounds


def fisher_greedy(features: ArrayLike, weights: ArrayLike, k: int, delta: float) -> NDArray[np.intp]:
    """Pick k rows, in order, as the plain greedy algorithm does for Hoi et al., eq. 6.

    `features` is x [n, d], with rows of unit length; `weights` is w [n], each p(1 - p). For a set S of rows,

        f(S) = sum(w) / delta - sum over i not in S of w[i] / covered[i]
        covered[i] = delta + sum over j in S of w[j] (x[i] . x[j])^2

    The search is lazy: it computes a row's exact gain only if its upper bound can still beat the best.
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
    for step in range(k):
        # Gains only fall as S grows, so an earlier bound or gain is still a bound.
        np.minimum(bounds, _quadratic_bounds(x, unpicked, covered), out=bounds)
        pick = _best_row(x, unpicked, covered, bounds, rows_left=len(x) - step)
        picks[step] = pick
        covered += w[pick] * (x @ x[pick]) ** 2
        unpicked[pick] = 0
        bounds[pick] = -np.inf
    return picks


def _best_row(x: Floats, w: Floats, covered: Floats, bounds: Floats, rows_left: int) -> int:
    """The row with the greatest gain. Each gain that it computes replaces that row's entry in `bounds` [n]."""
    order = np.argsort(-bounds)[:rows_left]  # picked rows sort last
    best_gain = 0.0
    examined = 0
    while examined < len(order) and bounds[order[examined]] >= best_gain * (1 - _TIE):
        block = order[examined : examined + _BLOCK]
        bounds[block] = _gains(x, w, covered, block)
        best_gain = max(best_gain, bounds[block].max())
        examined += len(block)
    exact = order[:examined]
    tied = exact[bounds[exact] >= best_gain * (1 - _TIE)]
    return int(tied.min())


def _gains(x: Floats, w: Floats, covered: Floats, rows: NDArray[np.intp]) -> Floats:
    """The gain f(S + row) - f(S) of eq. 6, for each of [rows].

    A pick adds to covered[i], which takes the share added / (added + covered[i]) off term i.
    The formula in the paper's "Remark" is not this gain.
    """
    # One [rows, n] array is reused for each step.
    added = (x[rows] * np.sqrt(w[rows, None])) @ x.T
    np.square(added, out=added)
    share = np.divide(added, added + covered, out=added)
    share[np.arange(len(rows)), rows] = 1  # a row's own term goes altogether
    return share @ (w / covered)


def _quadratic_bounds(x: Floats, w: Floats, covered: Floats) -> Floats:
    """An upper bound on every row's gain, [n].

    It takes added / covered[i] for the share in `_gains`, which makes all n sums one quadratic form.
    """
    scaled = x * (np.sqrt(w) / covered)[:, None]
    form = scaled.T @ scaled  # [d, d]
    own_term = w / covered
    other_terms = w * np.einsum("nd,nd->n", x @ form, x)
    return (own_term + other_terms) * (1 + _ROUNDING_MARGIN)
