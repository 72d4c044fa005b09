import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.likeness import near_duplicates
from endorank.selection.pairing import Offer
from endorank.selection.settings import Selection, Strategy
from endorank.selection.strategies import Beliefs, select
from support.selection import seeds


def world(seed, frames):
    rng = np.random.default_rng(seed)
    fingerprints = rng.integers(2**64, size=(frames, 4), dtype=np.uint64)
    features = rng.normal(size=(frames, 5))
    return fingerprints, Beliefs(features[:, 0], rng.random(frames), features, np.empty((0, 2), int))


@given(seeds, st.sampled_from(Strategy), st.integers(0, 14), st.integers(0, 60), st.booleans())
def test_no_strategy_asks_what_it_must_not(seed, strategy, frames, count, has_model):
    fingerprints, beliefs = world(seed, frames + 1)
    rng = np.random.default_rng(seed)
    fingerprints[rng.integers(frames + 1, size=2)] = fingerprints[0] ^ np.uint64(7)
    offer = Offer(
        fingerprints, np.flatnonzero(rng.random(frames + 1) < 0.8), rng.integers(frames + 1, size=(5, 2))
    )
    allowed = {
        frozenset((a, b))
        for a in offer.offered
        for b in offer.offered
        if not near_duplicates(fingerprints[a], fingerprints[b])
    } - set(map(frozenset, offer.asked.tolist()))

    pairs = select(Selection(strategy=strategy), offer, beliefs if has_model else None, count, [seed])
    assert set(map(frozenset, pairs.tolist())) <= allowed
    assert len(set(map(frozenset, pairs.tolist()))) == len(pairs) == min(count, len(allowed))


def test_uncertainty_pairs_the_least_certain_unlabelled_frames_among_themselves():
    fingerprints, beliefs = world(0, 200)
    order = np.argsort(-beliefs.uncertainty)
    offer = Offer(fingerprints, np.arange(200), asked=order[None, :2])
    pairs = select(Selection(strategy=Strategy.UNCERTAINTY), offer, beliefs, 20, [0])
    assert pairs[:, 0].tolist() == order[2:22].tolist()
    assert set(pairs[:, 1]) <= set(order[2:22])


def test_trace_asks_about_what_earlier_answers_left_unknown():
    features = np.zeros((4, 2))
    features[1, 0], features[2, 1] = 1, 1
    features[3, 0] = -1
    fingerprints, _ = world(0, 4)
    for answered, expected in [([0, 1], [0, 2]), ([0, 2], [0, 1])]:
        beliefs = Beliefs(np.zeros(4), np.zeros(4), features, np.array([answered] * 500))
        offer = Offer(fingerprints, np.arange(3), asked=np.array([[1, 2]]))
        assert select(Selection(), offer, beliefs, 1, [0]).tolist() == [expected]


def test_trace_pairs_only_the_shortlist_of_uncertain_unlabelled_frames():
    fingerprints, beliefs = world(0, 200)
    order = np.argsort(-beliefs.uncertainty)
    offer = Offer(fingerprints, np.arange(200), asked=order[None, :2])
    assert set(select(Selection(), offer, beliefs, 10, [0]).ravel()) <= set(order[2:62])
    assert set(select(Selection(shortlist=1), offer, beliefs, 10, [0]).ravel()) - set(order[2:62])
