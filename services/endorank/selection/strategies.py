"""The one way in to every strategy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from endorank.selection.checks import Floats
from endorank.selection.fisher import fisher_greedy
from endorank.selection.pairing import Offer, Pairs, candidate_pairs, pair_up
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
    rng = np.random.default_rng(seed)
    strategy = Strategy.RANDOM if beliefs is None and selection.strategy.needs_model else selection.strategy
    if strategy in (Strategy.RANDOM, Strategy.UNCERTAINTY):
        # Kadota et al., steps 1 and 3, which draw on the unlabelled frames.
        by_uncertainty = strategy is Strategy.UNCERTAINTY
        rank = (
            -beliefs.uncertainty[offer.offered]
            if beliefs and by_uncertainty
            else rng.random(len(offer.offered))
        )
        return pair_up(offer, offer.offered[np.lexsort((rank, offer.times_asked()))], count, rng)

    candidates = candidate_pairs(offer, max(selection.candidates, _CANDIDATES_PER_PICK * count), rng)
    if beliefs is None or strategy is Strategy.RANDOM_PAIRS or len(candidates) <= count:
        return candidates[:count]

    # RankNet's head is logistic regression on the difference of two frames' features.
    differences, weights = _as_examples(candidates, beliefs)
    axes = np.linalg.eigh(differences.T @ differences).eigenvectors[:, -selection.dimension :]
    x = differences @ axes
    if strategy is Strategy.FISHER:
        x[:, -1] += _TINY  # frames with equal features still need a direction
        return candidates[
            fisher_greedy(x / np.linalg.norm(x, axis=1)[:, None], weights, count, selection.delta)
        ]
    answered, answered_weights = _as_examples(beliefs.answered, beliefs)
    ridge = selection.ridge * np.mean(weights[:, None] * x**2) + _TINY
    known = information(answered @ axes, answered_weights) + ridge * np.eye(x.shape[1])
    return candidates[trace_greedy(x, weights, count, known)]


def _as_examples(pairs: Pairs, beliefs: Beliefs) -> tuple[Floats, Floats]:
    """Feature differences [pairs, width], and p(1 - p) [pairs] with p = sigmoid(score difference)."""
    left, right = pairs.T
    gap = beliefs.score[left].astype(np.float64) - beliefs.score[right]
    return beliefs.features[left].astype(np.float64) - beliefs.features[right], (
        1 - np.tanh(gap / 2) ** 2
    ) / 4
