"""The statistics of evaluation and refitting, on made-up scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from endorank.adaptation.cases import Case, Tuning
from endorank.adaptation.evaluation import evaluate_cases
from endorank.adaptation.refitting import _cross_validated, _raised_limit
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import Grade
from endorank.studies.messages import FrameResult

EXACT = Tuning(Calibration(levels=(0, 1, 2, 3), cuts=(0.5, 1.5, 2.5), slope=4))


def frame(patient, grade, score, distance=None):
    is_near = distance is None
    row = FrameResult(index=0, score=score, assessable=is_near, unusable=None if is_near else "unfamiliar")
    return Case(f"patient {patient}", Grade.parse(str(grade)), [row], {} if is_near else {0: distance})


def evaluated(cases):
    return evaluate_cases([(case, EXACT) for case in cases], plain_images=False)


def noisy(patients, seed=0):
    rng = np.random.default_rng(seed)
    return [frame(number, number % 4, number % 4 + rng.normal(0, 0.8)) for number in range(patients)]


def test_the_figures_of_a_small_table():
    result = evaluated(
        [frame(0, 0, 0.0), frame(1, 1, 2.2), frame(2, "1-2", 2.0), frame(3, 3, 3.0, distance=9)]
    )
    assert (result.same_grade, result.bias, result.withheld.share) == (0.75, 0.25, 0.25)
    assert (result.overall, result.neighbouring) == pytest.approx((5 / 6, 2 / 3))
    assert result.confusion["1"] == {"0": 0, "1": 0, "2": 1, "3": 0}
    assert result.withheld_by_grade["0"].interval[1] > 0.7  # none of one says little


def test_more_frames_of_the_same_patients_do_not_narrow_an_interval():
    once = evaluated(noisy(24))
    often = evaluated([case for _ in range(10) for case in noisy(24)])
    assert often.intervals["kappa"] == pytest.approx(once.intervals["kappa"])
    assert often.withheld.interval == pytest.approx(once.withheld.interval)


def test_one_grade_alone_has_no_accuracy_or_kappa():
    result = evaluated([frame(number, 2, 2.0) for number in range(3)])
    assert (result.overall, result.kappa, result.same_grade) == (None, None, 1)


def test_a_patients_scores_take_no_part_in_the_fit_that_they_are_checked_under():
    def fits(odd_score):
        cases = [*noisy(20), frame(0, 0, odd_score)]
        return {case.patient: tuning for case, tuning in _cross_validated(cases, EXACT)}

    first, second = fits(0.0), fits(3.0)
    unmoved = {patient for patient in first if first[patient] == second[patient]}
    assert ("patient 0" in unmoved, len(unmoved)) == (True, 4)


def test_a_copy_under_another_patient_is_held_out_with_its_original():
    def fit_of_original(grade_of_copy):
        row = FrameResult(index=0, key="same", score=0.0, assessable=True)
        original = Case("patient 0", Grade(0, 0), [row], {})
        copy = Case("patient 7", Grade.parse(grade_of_copy), [row], {})
        tunings = dict(_cross_validated([*noisy(20), original, copy], EXACT))
        assert tunings[original] is not tunings[copy]
        return tunings[original]

    assert fit_of_original("0") == fit_of_original("3")


def test_a_code_for_no_grade_is_not_taken_silently():
    assert "Grades up to 9" in evaluated([*noisy(12), frame(0, 9, 1.0)]).cautions[0]
    assert evaluated(noisy(12)).cautions == []


@settings(max_examples=25)
@given(st.integers(0, 150), st.lists(st.floats(100, 1000), max_size=150))
def test_the_limit_admits_nearly_all_graded_frames_but_never_a_stray_one(near, distances):
    cases = [frame(0, 0, 0.0, distance) for distance in [*[None] * near, *distances, 1e9]]
    limit = _raised_limit(cases)
    withheld = sum(bool(case.finding(Tuning(None, limit)).withheld) for case in cases)
    assert withheld >= 1
    assert limit is None if len(cases) < 30 else withheld <= 1 + 0.01 * len(cases)
