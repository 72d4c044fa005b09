import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from endorank.selection import fisher_greedy
from support.selection import deltas, problem, seeds


def equation_6(x, w, chosen, delta):
    covered = delta + (x @ x[chosen].T) ** 2 @ w[chosen]
    return w.sum() / delta - np.delete(w / covered, chosen).sum()


@given(seeds, deltas, st.booleans())
def test_fisher_greedy_is_the_plain_greedy(seed, delta, awkward):
    x, w = problem(seed, awkward)
    picks = []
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
