"""Choose the next pairs to ask about, by any of the strategies."""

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
_TINY = 1e-12  # keeps a length or a ridge above zero


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What the current model makes of each frame, and the comparisons that it learnt from."""

    score: NDArray[np.float32]  # [frames]
    uncertainty: NDArray[np.float32]  # [frames]
    features: NDArray[np.floating]  # [frames, width]
    answered: Pairs


Selector = Callable[[Selection, Offer, Beliefs | None, int, list[int]], Pairs]


def select(selection: Selection, offer: Offer, beliefs: Beliefs | None, count: int, seed: list[int]) -> Pairs:
    """Choose up to `count` new pairs, best first. Without a model, a strategy that needs one is `random`."""
    rng = np.random.default_rng(seed)
    strategy = selection.strategy
    if strategy is Strategy.RANDOM_PAIRS:
        return _draw_candidates(selection, offer, count, rng)[:count]
    if strategy is Strategy.RANDOM or beliefs is None:  # Kadota et al., step 1
        shuffled = offer.least_asked_first(rng.random(len(offer.offered)))
        return pair_up(offer, shuffled, count, rng)

    most_uncertain_first = offer.least_asked_first(-beliefs.uncertainty[offer.offered])
    if strategy is Strategy.UNCERTAINTY:  # Kadota et al., step 3
        return pair_up(offer, most_uncertain_first, count, rng)

    candidates = no_pairs()
    if strategy is Strategy.TRACE:
        size = max(round(selection.shortlist * len(most_uncertain_first)), _CANDIDATES_PER_PICK * count)
        shortlist = replace(offer, offered=most_uncertain_first[:size])
        candidates = _draw_candidates(selection, shortlist, count, rng)
    if len(candidates) <= count:  # no shortlist, or one that leaves no choice
        candidates = _draw_candidates(selection, offer, count, rng)
    if len(candidates) <= count:
        return candidates
    pick = _by_trace if strategy is Strategy.TRACE else _by_fisher
    return candidates[pick(selection, candidates, beliefs, count)]


def _draw_candidates(selection: Selection, offer: Offer, count: int, rng: np.random.Generator) -> Pairs:
    """Draw the random pairs from which `count` are to be picked."""
    return candidate_pairs(offer, max(selection.candidates, _CANDIDATES_PER_PICK * count), rng)


def _by_fisher(selection: Selection, candidates: Pairs, beliefs: Beliefs, count: int) -> Rows:
    """The indices of the `count` candidates that Hoi et al.'s eq. 6 favours."""
    differences, weights = _as_examples(candidates, beliefs, temperature=1)
    x = differences @ _principal_axes(differences, selection.dimension)
    x[:, -1] += _TINY  # frames with equal features still need a direction
    directions = x / np.linalg.norm(x, axis=1, keepdims=True)
    return fisher_greedy(directions, weights, count, selection.delta)


def _by_trace(selection: Selection, candidates: Pairs, beliefs: Beliefs, count: int) -> Rows:
    """The indices of the `count` candidates that Hoi et al.'s eq. 4 favours, given the answers so far."""
    differences, weights = _as_examples(candidates, beliefs, selection.temperature)
    axes = _principal_axes(differences, selection.dimension)
    x = differences @ axes

    answered, answered_weights = _as_examples(beliefs.answered, beliefs, selection.temperature)
    average_information = np.mean(weights[:, None] * x**2)  # of one candidate, along one axis
    ridge = selection.ridge * average_information + _TINY
    known = information(answered @ axes, answered_weights) + ridge * np.eye(x.shape[1])
    return trace_greedy(x, weights, count, known)


def _as_examples(pairs: Pairs, beliefs: Beliefs, temperature: float) -> tuple[Floats, Floats]:
    """Pairs as examples for logistic regression, which is what RankNet's head does with them.

    Returns the differences of the two frames' features [pairs, width], and the weights p(1 - p) [pairs],
    where p = sigmoid(difference of their scores / temperature).
    """
    left, right = pairs.T
    differences = beliefs.features[left].astype(np.float64) - beliefs.features[right]
    gap = (beliefs.score[left].astype(np.float64) - beliefs.score[right]) / temperature
    weights = (1 - np.tanh(gap / 2) ** 2) / 4  # p(1 - p), in a form that cannot overflow
    return differences, weights


def _principal_axes(rows: Floats, count: int) -> Floats:
    """The `count` strongest principal axes of rows [n, width], uncentred, as columns: [width, count]."""
    weakest_first = np.linalg.eigh(rows.T @ rows).eigenvectors
    return weakest_first[:, -count:]
