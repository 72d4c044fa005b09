import numpy as np
import pytest

from endorank.ranker.grades import Grade
from endorank.training.metrics import evaluate, mcnemar, quadratic_kappa


def grades_of(text):
    return [Grade.parse(word) for word in text.split()]


def test_metrics_by_hand():
    metrics = evaluate([0, 2, 1, 3, 3], grades_of("0 0 1 1 2"))
    assert metrics.by_grades == {"0 v 1": 0.75, "0 v 2": 1, "1 v 2": 0.75}
    assert (metrics.overall, metrics.neighbouring) == pytest.approx((2.5 / 3, 0.75))
    assert evaluate([1, 2], grades_of("1 1")) is None
    assert quadratic_kappa(np.array([0, 1, 2, 2]), grades_of("0 1-2 1 2")) == pytest.approx(1 - 0.25 / 1.25)
    assert mcnemar(np.arange(9) < 8, np.arange(9) < 2) == pytest.approx(2 / 2**6)
