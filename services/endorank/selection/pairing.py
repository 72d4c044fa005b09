"""The frames on offer, and the two ways of pairing them that respect what must not be asked."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from endorank.frames.likeness import near_duplicates

Rows = NDArray[np.intp]
Pairs = NDArray[np.intp]  # [pairs, 2] of rows


def no_pairs() -> Pairs:
    return np.empty((0, 2), np.intp)


@dataclass(frozen=True, eq=False)
class Offer:
    fingerprints: NDArray[np.uint64]  # [frames, 4]
    offered: Rows  # the frames that may be shown
    asked: Pairs = field(default_factory=no_pairs)

    def least_asked_first(self, rank: NDArray[np.floating]) -> Rows:
        """The offered frames, with the lowest `rank` [offered] first among those asked equally often."""
        times_asked = np.bincount(self.asked.ravel(), minlength=len(self.fingerprints))
        return self.offered[np.lexsort((rank, times_asked[self.offered]))]

    def distinct(self, first: Rows | int, second: Rows) -> NDArray[np.bool_]:
        """A frame is its own near-duplicate, so this also rules out pairing it with itself."""
        return ~near_duplicates(self.fingerprints[first], self.fingerprints[second])


def pair_up(offer: Offer, order: Rows, count: int, rng: np.random.Generator) -> Pairs:
    """Kadota et al., step 1: each of the first `count` frames gets a random partner among the others.

    Where those run out of allowed partners, all of `order` is used; where that does too, pairs are fewer.
    """
    taken = {frozenset(pair) for pair in offer.asked.tolist()}
    chosen, pairs = order[:count], list[tuple[int, int]]()

    def partner_for(frame: int) -> int | None:
        for among, tries in ((chosen, 16), (chosen, len(chosen)), (order, len(order))):
            others = rng.choice(among, min(tries, len(among)), replace=False)
            for other in others[offer.distinct(frame, others)].tolist():
                if frozenset((frame, other)) not in taken:
                    return other
        return None

    waiting = order.tolist()
    for frame in waiting:  # grows: a frame that found a partner queues for another
        if len(pairs) == count:
            break
        if (partner := partner_for(frame)) is not None:
            taken.add(frozenset((frame, partner)))
            pairs.append((frame, partner))
            waiting.append(frame)
    return np.array(pairs, np.intp).reshape(-1, 2)


def candidate_pairs(offer: Offer, count: int, rng: np.random.Generator) -> Pairs:
    """Up to `count` allowed pairs, drawn uniformly, in random order."""
    frames, size = len(offer.offered), len(offer.fingerprints)
    possible = frames * (frames - 1) // 2
    numbers = rng.choice(possible, min(possible, 2 * count + len(offer.asked)), replace=False)
    # Pair number i (i - 1) / 2 + j stands for frames j < i.
    later = ((1 + np.sqrt(1 + 8 * numbers)) / 2).astype(np.intp)
    pairs = np.sort(offer.offered[np.stack([numbers - later * (later - 1) // 2, later], axis=1)], axis=1)
    new = ~np.isin(pairs @ [size, 1], np.sort(offer.asked, axis=1) @ [size, 1])
    return pairs[new & offer.distinct(pairs[:, 0], pairs[:, 1])][:count]
