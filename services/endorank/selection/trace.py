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
    """The k rows that, one after another, most lower tr(H^-1 M).

    M is the information of all rows. H starts as `known`, [d, d] and positive definite: a ridge plus
    the information of the labels already given. Each pick's information is added to it.
    """
    x, w = checked(features, weights, k)
    known = np.asarray(known, np.float64)
    if known.shape != (x.shape[1],) * 2 or not np.isfinite(known).all() or np.linalg.eigvalsh(known)[0] <= 0:
        raise ValueError(f"known must be a positive definite matrix of side {x.shape[1]}")
    return np.array([pick for pick, _ in islice(trace_steps(x, w, known), k)], np.intp)


def trace_steps(x: Floats, w: Floats, known: Floats) -> Iterator[tuple[int, float]]:
    """Each pick, and by how much it lowers the trace. Sherman-Morrison makes a step O(n d)."""
    target, inverse = information(x, w), np.linalg.inv(known)
    solved = x @ inverse
    variance = np.einsum("nd,nd->n", solved, x)  # x' H^-1 x
    reach = np.einsum("nd,nd->n", solved @ target, solved)  # x' H^-1 M H^-1 x
    picked = np.zeros(len(x), bool)
    for _ in range(len(x)):
        gains = np.where(picked, -np.inf, w * reach / (1 + w * variance))
        pick = int(gains.argmax())
        yield pick, float(gains[pick])
        picked[pick] = True
        u = inverse @ x[pick]
        shrink = w[pick] / (1 + w[pick] * (u @ x[pick]))  # H^-1 loses shrink * u u'
        along, across = x @ u, x @ (inverse @ (target @ u))
        reach -= shrink * along * (2 * across - shrink * along * (u @ target @ u))
        variance -= shrink * along**2
        inverse -= shrink * np.outer(u, u)
