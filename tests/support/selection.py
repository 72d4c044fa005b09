"""Random problems for the two greedy methods."""

import numpy as np
from hypothesis import strategies as st

seeds = st.integers(0, 2**32)
deltas = st.sampled_from([1e-3, 0.01, 1.0])


def problem(seed, awkward=False):
    """Features with rows of unit length, and their weights."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(2, 45), rng.integers(1, 7))) + rng.integers(2)
    w = rng.uniform(0, 0.25, len(x))
    if awkward:  # duplicate rows and zero weights
        rows = rng.integers(len(x), size=len(x))
        x, w = x[rows], (w * rng.integers(2, size=len(x)))[rows]
    return x / np.linalg.norm(x, axis=1)[:, None], w
