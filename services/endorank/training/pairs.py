"""Answered pairs, and the order in which training visits them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class LabelledPair(NamedTuple):
    left: str  # frame keys
    right: str
    label: float  # Kadota et al., eq. 1: 1 if left is worse, 0.5 if the same, else 0


def chained(pairs: Sequence[LabelledPair], rng: np.random.Generator) -> list[LabelledPair]:
    """Shuffle so that neighbours tend to share a frame, which a step then has to pass only once."""
    order = rng.permutation(len(pairs)).tolist()
    pairs_of = defaultdict(list)
    for index in order:
        pairs_of[pairs[index].left].append(index)
        pairs_of[pairs[index].right].append(index)
    visited: dict[int, LabelledPair] = {}
    for start in order:
        stack = [start]
        while stack:
            if (index := stack.pop()) not in visited:
                pair = visited[index] = pairs[index]
                stack += pairs_of.pop(pair.left, []) + pairs_of.pop(pair.right, [])
    return list(visited.values())
