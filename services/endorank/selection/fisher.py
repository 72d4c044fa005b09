"""Hoi et al.'s greedy maximisation of their submodular stand-in for the Fisher information."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.selection.checks import Floats, checked

_TIE = 1e-12  # gains this close, relatively, differ only by rounding; the lower index wins
_BLOCK = 16  # candidates per matrix product


def fisher_greedy(features: ArrayLike, weights: ArrayLike, k: int, delta: float) -> NDArray[np.intp]:
    """The k rows that the plain greedy picks for Hoi et al., eq. 6, in order.

    `features` is [n, d] with rows of unit length; `weights` is [n], each p(1 - p). Exact gains are
    computed only for rows whose upper bound can still beat the best gain found.
    """
    x, w = checked(features, weights, k)
    if not 0 < delta < np.inf:
        raise ValueError(f"delta must be positive, not {delta}")
    if not np.allclose(np.linalg.norm(x, axis=1), 1, atol=1e-3):
        raise ValueError("each row of features must have unit length")
    covered = np.full(len(x), float(delta))  # the denominators of eq. 6
    unpicked = w.copy()  # a picked row leaves eq. 6's sum
    bounds = np.full(len(x), np.inf)  # gains only fall, so each last gain is a bound
    picks = np.empty(k, np.intp)
    for step in range(k):
        np.minimum(bounds, _quadratic_bounds(x, unpicked, covered), out=bounds)
        order, best, done = np.argsort(-bounds), 0.0, 0
        while done < len(x) - step and bounds[order[done]] >= best * (1 - _TIE):
            rows = order[done : min(done + _BLOCK, len(x) - step)]
            bounds[rows] = _gains(x, unpicked, covered, rows)
            best, done = max(best, bounds[rows].max()), done + len(rows)
        exact = order[:done]
        pick = picks[step] = exact[bounds[exact] >= best * (1 - _TIE)].min()
        covered += w[pick] * (x @ x[pick]) ** 2
        unpicked[pick], bounds[pick] = 0, -np.inf
    return picks


def _gains(x: Floats, w: Floats, covered: Floats, rows: NDArray[np.intp]) -> Floats:
    """f(S + row) - f(S) of eq. 6, for [rows]. The formula in the paper's "Remark" is not this gain."""
    added = (x[rows] * np.sqrt(w[rows, None])) @ x.T  # [rows, n]
    np.square(added, out=added)
    added /= added + covered
    added[np.arange(len(rows)), rows] = 1  # a row's own term goes altogether
    return added @ (w / covered)


def _quadratic_bounds(x: Floats, w: Floats, covered: Floats) -> Floats:
    """With `added` left out of `_gains`' denominator, all n gains are one quadratic form."""
    scaled = x * (np.sqrt(w) / covered)[:, None]
    others = np.einsum("nd,nd->n", x @ (scaled.T @ scaled), x)
    return (w / covered + w * others) * (1 + 1e-9)
