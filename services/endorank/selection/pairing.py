"""The frames on offer, and the two ways of pairing them that respect what must not be asked."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from endorank.frames.likeness import near_duplicates

Rows = NDArray[np.intp]  # frames, by their row in the pool
Pairs = NDArray[np.intp]  # [pairs, 2] of rows

_QUICK_TRIES = 16  # partners drawn first: nearly always one is allowed, and drawing all is slow


def no_pairs() -> Pairs:
    """An empty array of pairs."""
    return np.empty((0, 2), np.intp)


@dataclass(frozen=True, eq=False)
class Offer:
    """The frames that a strategy may pair, and what rules a pair out."""

    fingerprints: NDArray[np.uint64]  # [frames, 4], by which near-duplicates are known
    offered: Rows  # the frames that may be shown
    asked: Pairs = field(default_factory=no_pairs)  # not to be asked again

    def least_asked_first(self, rank: NDArray[np.floating]) -> Rows:
        """The offered frames, sorted by how many asked pairs they are in, and then by `rank` [offered]."""
        times_asked = np.bincount(self.asked.ravel(), minlength=len(self.fingerprints))
        order = np.lexsort((rank, times_asked[self.offered]))  # the last key sorts first
        return self.offered[order]

    def distinct(self, first: Rows | int, second: Rows) -> NDArray[np.bool_]:
        """Whether each pair's frames are no near-duplicates. That also rules out a frame with itself."""
        return ~near_duplicates(self.fingerprints[first], self.fingerprints[second])


def pair_up(offer: Offer, order: Rows, count: int, rng: np.random.Generator) -> Pairs:
    """Give each of the first `count` frames of `order` a random partner among them (Kadota et al., step 1).

    Where those run out of allowed partners, all of `order` is used; where that does too, pairs are fewer.
    """
    taken = {frozenset(pair) for pair in offer.asked.tolist()}
    chosen = order[:count]
    # Where to look for a partner, and how many frames to try there.
    searches = [(chosen, min(_QUICK_TRIES, len(chosen))), (chosen, len(chosen)), (order, len(order))]

    def partner_for(frame: int) -> int | None:
        for among, tries in searches:
            others = rng.choice(among, tries, replace=False)
            for other in others[offer.distinct(frame, others)].tolist():
                if frozenset((frame, other)) not in taken:
                    return other
        return None

    pairs: list[tuple[int, int]] = []
    waiting = deque(order.tolist())
    while waiting and len(pairs) < count:
        frame = waiting.popleft()
        partner = partner_for(frame)
        if partner is not None:
            taken.add(frozenset((frame, partner)))
            pairs.append((frame, partner))
            waiting.append(frame)  # for another partner, should more pairs be wanted than there are frames
    return np.array(pairs, np.intp).reshape(-1, 2)


def candidate_pairs(offer: Offer, count: int, rng: np.random.Generator) -> Pairs:
    """Draw up to `count` allowed pairs uniformly, in random order."""
    frames = len(offer.offered)
    possible = frames * (frames - 1) // 2
    draws = min(possible, 2 * count + len(offer.asked))  # spares, for those that are not allowed
    positions = _numbered_pairs(rng.choice(possible, draws, replace=False))
    pairs = np.sort(offer.offered[positions], axis=1)

    pool_size = len(offer.fingerprints)
    already_asked = np.isin(_pair_ids(pairs, pool_size), _pair_ids(offer.asked, pool_size))
    allowed = ~already_asked & offer.distinct(pairs[:, 0], pairs[:, 1])
    return pairs[allowed][:count]


def _numbered_pairs(numbers: NDArray[np.int_]) -> Pairs:
    """The pairs at these places in the list (0, 1), (0, 2), (1, 2), (0, 3) and so on, without making that list.

    Pair (low, high) is at place high (high - 1) / 2 + low, and the quadratic formula inverts that.
    """
    high = ((1 + np.sqrt(1 + 8 * numbers)) / 2).astype(np.intp)
    low = numbers - high * (high - 1) // 2
    return np.stack([low, high], axis=1)


def _pair_ids(pairs: Pairs, pool_size: int) -> NDArray[np.intp]:
    """One integer for each pair, whichever frame comes first, so that NumPy can compare sets of pairs."""
    low = pairs.min(axis=1)
    high = pairs.max(axis=1)
    return low * pool_size + high
