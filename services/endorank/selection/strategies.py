"""The one way in to every strategy."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from endorank.selection.checks import Floats
from endorank.selection.fisher import fisher_greedy
from endorank.selection.pairing import Offer, Pairs, Rows, candidate_pairs, no_pairs, pair_up
from endorank.selection.settings import Selection, Strategy
from endorank.selection.trace import information, trace_greedy

_CANDIDATES_PER_PICK = 4
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What the current model makes of each frame, and the comparisons that it learnt from."""

    score: NDArray[np.float32]  # [frames]
    uncertainty: NDArray[np.float32]  # [frames]
    features: NDArray[np.floating]  # [frames, width]
    answered: Pairs


Selector = Callable[[Selection, Offer, Beliefs | None, int, list[int]], Pairs]


def select(selection: Selection, offer: Offer, beliefs: Beliefs | None, count: int, seed: list[int]) -> Pairs:
    """Up to `count` new pairs, best first. Without a model, a strategy that needs one acts as `random`."""
    rng, strategy = np.random.default_rng(seed), selection.strategy
    wanted = max(selection.candidates, _CANDIDATES_PER_PICK * count)
    if strategy is Strategy.RANDOM_PAIRS:
        return candidate_pairs(offer, wanted, rng)[:count]
    if strategy is Strategy.RANDOM or beliefs is None:  # Kadota et al., step 1
        return pair_up(offer, offer.least_asked_first(rng.random(len(offer.offered))), count, rng)
    doubtful_first = offer.least_asked_first(-beliefs.uncertainty[offer.offered])
    if strategy is Strategy.UNCERTAINTY:  # step 3
        return pair_up(offer, doubtful_first, count, rng)

    candidates = no_pairs()
    if strategy is Strategy.TRACE:
        size = max(round(selection.shortlist * len(doubtful_first)), _CANDIDATES_PER_PICK * count)
        candidates = candidate_pairs(replace(offer, offered=doubtful_first[:size]), wanted, rng)
    if len(candidates) <= count:
        candidates = candidate_pairs(offer, wanted, rng)
    if len(candidates) <= count:
        return candidates
    pick = _by_trace if strategy is Strategy.TRACE else _by_fisher
    return candidates[pick(selection, candidates, beliefs, count)]


def _by_fisher(selection: Selection, candidates: Pairs, beliefs: Beliefs, count: int) -> Rows:
    differences, weights = _as_examples(candidates, beliefs, temperature=1)
    x = differences @ _principal_axes(differences, selection.dimension)
    x[:, -1] += _TINY  # frames with equal features still need a direction
    return fisher_greedy(x / np.linalg.norm(x, axis=1)[:, None], weights, count, selection.delta)


def _by_trace(selection: Selection, candidates: Pairs, beliefs: Beliefs, count: int) -> Rows:
    differences, weights = _as_examples(candidates, beliefs, selection.temperature)
    answered, answered_weights = _as_examples(beliefs.answered, beliefs, selection.temperature)
    x = differences @ (axes := _principal_axes(differences, selection.dimension))
    ridge = selection.ridge * np.mean(weights[:, None] * x**2) + _TINY
    known = information(answered @ axes, answered_weights) + ridge * np.eye(x.shape[1])
    return trace_greedy(x, weights, count, known)


def _as_examples(pairs: Pairs, beliefs: Beliefs, temperature: float) -> tuple[Floats, Floats]:
    """RankNet's head is logistic regression on the difference of two frames' features.

    These are the differences [pairs, width], and p(1 - p) [pairs] with p = sigmoid(score difference).
    """
    left, right = pairs.T
    gap = (beliefs.score[left].astype(np.float64) - beliefs.score[right]) / temperature
    differences = beliefs.features[left].astype(np.float64) - beliefs.features[right]
    return differences, (1 - np.tanh(gap / 2) ** 2) / 4


def _principal_axes(rows: Floats, count: int) -> Floats:
    return np.linalg.eigh(rows.T @ rows).eigenvectors[:, -count:]
