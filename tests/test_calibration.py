import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.errors import InvalidInput, NotReady
from endorank.ranker.calibration import Calibration, calibrate
from endorank.ranker.grades import Grade
from endorank.training.metrics import calibration_error, evaluate, mcnemar, quadratic_kappa


def grades_of(text):
    return [Grade.parse(word) for word in text.split()]


@pytest.mark.parametrize(
    ("text", "ends"), [("2", (2, 2)), ("2.0", (2, 2)), ("1-2", (1, 2)), ("1,5", (1, 2)), ("10", (10, 10))]
)
def test_grades(text, ends):
    assert Grade.parse(text) == ends


@pytest.mark.parametrize(
    "text", ["02-Jan", "1. Feb", "Jan-02", "1/2/2026", "2026-01-02", "02.01.2026", "46024"]
)
def test_a_grade_that_a_spreadsheet_made_a_date(text):
    with pytest.raises(InvalidInput, match="looks like a date"):
        Grade.parse(text)


def test_a_known_calibration_is_recovered():
    rng, true = np.random.default_rng(0), Calibration(levels=(0, 1, 2, 3), cuts=(-2, 0.5, 3), slope=1.3)
    scores = rng.normal(0, 3, 3000)
    levels = (true.probabilities(scores).cumsum(axis=1) < rng.random((3000, 1))).sum(axis=1)
    # A fifth are known only to lie in the lower or the upper half of the scale.
    grades = [
        Grade(x // 2 * 2, x // 2 * 2 + 1) if at % 5 == 0 else Grade(x, x)
        for at, x in enumerate(levels.tolist())
    ]
    fitted = calibrate(scores, grades)
    assert (*fitted.cuts, fitted.slope) == pytest.approx((*true.cuts, true.slope), abs=0.15)
    assert calibration_error(fitted, scores, [Grade(x, x) for x in levels]) < 0.03
    assert calibration_error(fitted.changed(slope=20), scores, [Grade(x, x) for x in levels]) > 0.15


def test_a_level_never_seen_is_never_shown():
    calibration = calibrate(range(10), grades_of("0-1 0-1 1 1 1 1-2 3 3 3 3"))
    assert calibration.levels == (1, 3)
    assert calibration.grades([-100, 100]).tolist() == [1, 3]
    assert 0.5 < calibration.probabilities([4])[0, 0] < 0.999
    with pytest.raises(NotReady, match="two levels"):
        calibrate(range(10), grades_of("1 " * 10))


@given(st.lists(st.tuples(st.floats(-50, 50), st.integers(0, 4)), min_size=6, max_size=30))
def test_probabilities_are_sound_and_grades_rise_with_the_score(graded):
    scores, levels = zip(*graded, (0, 0), (0, 1), strict=True)
    calibration, probe = (
        calibrate(scores, [Grade(level, level) for level in levels]),
        np.linspace(-60, 60, 50),
    )
    assert calibration.probabilities(probe).min() >= 0
    assert calibration.probabilities(probe).sum(axis=1) == pytest.approx(1)
    assert (np.diff(calibration.grades(probe)) >= 0).all()


def test_metrics_by_hand():
    metrics = evaluate([0, 2, 1, 3, 3], grades_of("0 0 1 1 2"))
    assert metrics.by_grades == {"0 v 1": 0.75, "0 v 2": 1, "1 v 2": 0.75}
    assert (metrics.overall, metrics.neighbouring) == pytest.approx((2.5 / 3, 0.75))
    assert evaluate([1, 2], grades_of("1 1")) is None
    assert quadratic_kappa(np.array([0, 1, 2, 2]), grades_of("0 1-2 1 2")) == pytest.approx(1 - 0.25 / 1.25)
    assert mcnemar(np.arange(9) < 8, np.arange(9) < 2) == pytest.approx(2 / 2**6)
