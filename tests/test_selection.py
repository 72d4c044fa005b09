import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.likeness import near_duplicates
from endorank.selection import fisher_greedy, trace_greedy
from endorank.selection.pairing import Offer
from endorank.selection.settings import Selection, Strategy
from endorank.selection.strategies import Beliefs, select
from endorank.selection.trace import trace_steps

seeds, deltas = st.integers(0, 2**32), st.sampled_from([1e-3, 0.01, 1.0])


def problem(seed, awkward=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(2, 45), rng.integers(1, 7))) + rng.integers(2)
    w = rng.uniform(0, 0.25, len(x))
    if awkward:  # duplicate rows and zero weights
        rows = rng.integers(len(x), size=len(x))
        x, w = x[rows], (w * rng.integers(2, size=len(x)))[rows]
    return x / np.linalg.norm(x, axis=1)[:, None], w


def equation_6(x, w, chosen, delta):
    covered = delta + (x @ x[chosen].T) ** 2 @ w[chosen]
    return w.sum() / delta - np.delete(w / covered, chosen).sum()


def world(seed, frames):
    rng = np.random.default_rng(seed)
    fingerprints = rng.integers(2**64, size=(frames, 4), dtype=np.uint64)
    features = rng.normal(size=(frames, 5))
    return fingerprints, Beliefs(features[:, 0], rng.random(frames), features, np.empty((0, 2), int))


@given(seeds, deltas, st.booleans())
def test_fisher_greedy_is_the_plain_greedy(seed, delta, awkward):
    (x, w), picks = problem(seed, awkward), []
    for _ in range(min(len(x), 12)):
        values = np.array(
            [-1 if row in picks else equation_6(x, w, [*picks, row], delta) for row in range(len(x))]
        )
        picks.append(int(np.flatnonzero(values >= values.max() * (1 - 1e-13))[0]))
    assert fisher_greedy(x, w, len(picks), delta).tolist() == picks


@given(seeds, deltas, st.booleans(), st.randoms())
def test_equation_6_is_monotone_and_submodular(seed, delta, awkward, random):
    x, w = problem(seed, awkward)
    new, *larger = random.sample(range(len(x)), random.randint(1, len(x)))
    smaller = larger[: random.randint(0, len(larger))]
    early, late = (equation_6(x, w, [*s, new], delta) - equation_6(x, w, s, delta) for s in (smaller, larger))
    assert early + 1e-9 >= late >= -1e-9


@given(seeds, deltas, st.booleans())
def test_the_traces_updates_equal_a_direct_inverse(seed, ridge, awkward):
    x, w = problem(seed, awkward)
    x = x * np.random.default_rng(seed).uniform(0.5, 3, (len(x), 1))
    each = w[:, None, None] * x[:, :, None] * x[:, None, :]
    known, left = ridge * np.eye(x.shape[1]) + each[0], set(range(len(x)))

    def trace(information):
        return np.trace(np.linalg.inv(information) @ each.sum(axis=0))

    for pick, gain in trace_steps(x, w, known.copy()):
        direct = {row: trace(known) - trace(known + each[row]) for row in left}
        assert gain == pytest.approx(direct[pick], abs=1e-6, rel=1e-5)
        assert gain == pytest.approx(max(direct.values()), abs=1e-6, rel=1e-5)
        known += each[pick]
        left.remove(pick)


@pytest.mark.parametrize(("greedy", "last"), [(fisher_greedy, 0.01), (trace_greedy, np.eye(3) / 100)])
def test_edge_cases(greedy, last):
    x, w = np.eye(3), np.full(3, 0.25)
    assert greedy(x, w, 0, last).tolist() == []
    assert greedy(x, 0 * w, 3, last).tolist() == [0, 1, 2]
    assert greedy(x[[0, 0, 1]], w, 2, last).tolist() == [0, 2]
    for arguments, cause in [
        ((x, w, 4), "k must be"),
        ((x * np.nan, w, 1), "NaN"),
        ((x, -w, 1), "negative"),
        ((x, w[:2], 1), "must be"),
    ]:
        with pytest.raises(ValueError, match=cause):
            greedy(*arguments, last)
    with pytest.raises(ValueError, match="positive"):
        greedy(x, w, 1, 0 * last)


@given(seeds, st.sampled_from(Strategy), st.integers(0, 14), st.integers(0, 60), st.booleans())
def test_no_strategy_asks_what_it_must_not(seed, strategy, frames, count, has_model):
    (fingerprints, beliefs), rng = world(seed, frames + 1), np.random.default_rng(seed)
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
