"""Answered pairs, and the order in which training visits them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class LabelledPair(NamedTuple):
    """Two frames, by their keys, and which of them is worse."""

    left: str
    right: str
    label: float  # Kadota et al., eq. 1: 1 if left is worse, 0.5 if the same, else 0

    @property
    def is_tie(self) -> bool:
        return self.label == 0.5


def chained(pairs: Sequence[LabelledPair], rng: np.random.Generator) -> list[LabelledPair]:
    """Shuffle pairs so that neighbours tend to share a frame, which a step then has to score only once.

    This is a depth-first search, from random starts, of the graph that has frames as nodes and pairs as edges.
    """
    order = rng.permutation(len(pairs)).tolist()
    pairs_of = defaultdict(list)  # the indices of each frame's pairs
    for index in order:
        pairs_of[pairs[index].left].append(index)
        pairs_of[pairs[index].right].append(index)

    visited: dict[int, LabelledPair] = {}
    for start in order:
        stack = [start]
        while stack:
            index = stack.pop()
            if index in visited:
                continue
            pair = pairs[index]
            visited[index] = pair
            stack.extend(pairs_of.pop(pair.left, []))
            stack.extend(pairs_of.pop(pair.right, []))
    return list(visited.values())
