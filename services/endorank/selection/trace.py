"""Greedy minimisation of Hoi et al., eq. 4 itself, counting what is already known."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorank.selection.checks import Floats, checked


def information(features: Floats, weights: Floats) -> Floats:
    """The Fisher information of logistic regression on these rows: [n, d] and [n] to [d, d]."""
    return features.T @ (features * weights[:, None])


def trace_greedy(features: ArrayLike, weights: ArrayLike, k: int, known: ArrayLike) -> NDArray[np.intp]:
    """Pick the k rows that, one after another, most lower tr(H^-1 M): Hoi et al., eq. 4.

    `features` is [n, d], and `weights` is [n], each p(1 - p).
    M is the information of all rows. H starts as `known`, [d, d] and positive definite: a ridge plus
    the information of the labels already given. Each pick's information is added to it.
    """
    x, w = checked(features, weights, k)
    known = np.asarray(known, np.float64)
    side = x.shape[1]
    if known.shape != (side, side) or not _is_positive_definite(known):
        raise ValueError(f"known must be a positive definite matrix of side {side}")
    picks = [pick for pick, _ in islice(trace_steps(x, w, known), k)]
    return np.array(picks, np.intp)


def trace_steps(x: Floats, w: Floats, known: Floats) -> Iterator[tuple[int, float]]:
    """Yield each greedy pick from x [n, d] and w [n], and by how much it lowers tr(H^-1 M).

    By the Sherman-Morrison formula, adding row x to H lowers the trace by w reach / (1 + w variance), where

        variance = x' H^-1 x
        reach = x' H^-1 M H^-1 x

    The same formula updates both for all rows, so that a step is O(n d).
    """
    target = information(x, w)  # M
    inverse = np.linalg.inv(known)  # H^-1
    solved = x @ inverse
    variance = np.einsum("nd,nd->n", solved, x)
    reach = np.einsum("nd,nd->n", solved @ target, solved)
    picked = np.zeros(len(x), bool)
    for _ in range(len(x)):
        gains = np.where(picked, -np.inf, w * reach / (1 + w * variance))
        pick = int(gains.argmax())
        yield pick, float(gains[pick])
        picked[pick] = True

        # H^-1 loses shrink * u u'.
        u = inverse @ x[pick]
        shrink = w[pick] / (1 + w[pick] * (u @ x[pick]))
        along = x @ u  # x' u, [n]
        across = x @ (inverse @ (target @ u))  # x' H^-1 M u, [n]
        reach_of_pick = u @ target @ u
        reach -= shrink * along * (2 * across - shrink * along * reach_of_pick)
        variance -= shrink * along**2
        inverse -= shrink * np.outer(u, u)


def _is_positive_definite(matrix: Floats) -> bool:
    return bool(np.isfinite(matrix).all() and np.linalg.eigvalsh(matrix).min() > 0)
