import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.selection.trace import trace_steps
from support.selection import deltas, problem, seeds


@given(seeds, deltas, st.booleans())
def test_the_traces_updates_equal_a_direct_inverse(seed, ridge, awkward):
    x, w = problem(seed, awkward)
    x = x * np.random.default_rng(seed).uniform(0.5, 3, (len(x), 1))
    each = w[:, None, None] * x[:, :, None] * x[:, None, :]
    known = ridge * np.eye(x.shape[1]) + each[0]
    left = set(range(len(x)))

    def trace(information):
        return np.trace(np.linalg.inv(information) @ each.sum(axis=0))

    for pick, gain in trace_steps(x, w, known.copy()):
        direct = {row: trace(known) - trace(known + each[row]) for row in left}
        assert gain == pytest.approx(direct[pick], abs=1e-6, rel=1e-5)
        assert gain == pytest.approx(max(direct.values()), abs=1e-6, rel=1e-5)
        known += each[pick]
        left.remove(pick)
