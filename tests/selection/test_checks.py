import numpy as np
import pytest

from endorank.selection import fisher_greedy, trace_greedy


@pytest.mark.parametrize(("greedy", "last"), [(fisher_greedy, 0.01), (trace_greedy, np.eye(3) / 100)])
def test_edge_cases(greedy, last):
    x = np.eye(3)
    w = np.full(3, 0.25)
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
