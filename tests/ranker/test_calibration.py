import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.errors import NotReady
from endorank.ranker.calibration import Calibration, calibrate
from endorank.ranker.grades import Grade
from endorank.training.metrics import calibration_error


def grades_of(text):
    return [Grade.parse(word) for word in text.split()]


def test_a_known_calibration_is_recovered():
    rng = np.random.default_rng(0)
    true = Calibration(levels=(0, 1, 2, 3), cuts=(-2, 0.5, 3), slope=1.3)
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
    calibration = calibrate(scores, [Grade(level, level) for level in levels])
    probe = np.linspace(-60, 60, 50)
    assert calibration.probabilities(probe).min() >= 0
    assert calibration.probabilities(probe).sum(axis=1) == pytest.approx(1)
    assert (np.diff(calibration.grades(probe)) >= 0).all()


def test_a_rare_worst_level_is_named_although_scores_level_off():
    rng = np.random.default_rng(0)
    levels = np.repeat([0, 1, 2, 3], [500, 300, 500, 100])
    scores = 4 * np.tanh((levels - 1 + rng.normal(0, 0.6, len(levels))) * 0.9)
    found = calibrate(scores, [Grade(level, level) for level in levels.tolist()]).grades(scores)
    assert np.mean(found[levels == 3] == 3) > 0.4
    assert np.mean(found[levels == 2] == 3) < 0.15


@pytest.mark.parametrize("worst", [[1.3], [2.1], [1.3] * 6])
def test_a_few_mild_looking_frames_of_the_worst_level_do_not_erase_the_next(worst):
    levels = np.repeat([0, 1, 2], 30)
    scores = levels + np.random.default_rng(0).normal(0, 0.25, 90)
    grades = [Grade(level, level) for level in [*levels.tolist(), *[3] * len(worst)]]
    assert np.mean(calibrate([*scores, *worst], grades).grades(scores[60:]) == 2) > 0.8
