"""A study's result: its grade, when it has none, and its worst frames."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.capture import Segment
from endorank.frames.quality import Flaw
from endorank.ranker.calibration import Calibration
from endorank.ranker.card import UNFAMILIAR
from endorank.studies.change import change_between
from endorank.studies.curve import build_curve
from endorank.studies.export import curve_csv, summary_csv
from endorank.studies.messages import FrameResult, Study, StudyInfo
from endorank.studies.picture import curve_png
from endorank.studies.wording import (
    BRIEF_VIDEO,
    PARTLY_UNFAMILIAR,
    PARTLY_UNSEEN,
    change_in_words,
    figures,
    headline,
)

MAYO = Calibration(levels=(0, 1, 2, 3), cuts=(0.5, 1.5, 2.5), slope=4.5)  # so a score is about a grade
NO_ZERO = Calibration(levels=(1, 2, 3), cuts=(1.5, 2.5), slope=4.5)
FPS = 5
BLUR = None

SCORES = st.lists(st.floats(-1, 4) | st.just(BLUR), min_size=1, max_size=120)


def row(index, what, seconds):
    """`what` is a score, BLUR, or a reason of the gate's."""
    place = {"index": index, "key": str(index), "time_seconds": seconds, "uncertainty": 0.1}
    if what is BLUR:
        return FrameResult(**place, score=9.0, flaw=Flaw.BLURRED)
    if isinstance(what, str):
        return FrameResult(**place, score=9.0, unusable=what)
    return FrameResult(**place, score=float(what), assessable=True)


def rows_of(video=(), stills=(), frozen=range(0)):
    rows = [row(at, what, at / FPS) for at, what in enumerate(video)]
    rows = [replace(one, key="frozen") if one.index in frozen else one for one in rows]
    return rows + [row(at, what, None) for at, what in enumerate(stills, start=len(rows))]


def curve_of(video=(), stills=(), frozen=range(0), calibration=MAYO):
    return build_curve("model", rows_of(video, stills, frozen), calibration)


def result(*arguments, **options):
    return curve_of(*arguments, **options).summary


def study_of(curve):
    facts = {"study_id": "s", "model_id": "model", "complete": True, "study_number": 1, "frames_received": 1}
    return Study(info=StudyInfo(created_at=datetime.now(UTC), **facts), curve=curve)


def test_the_figures_of_two_stills():
    summary = result(stills=[0.5, 1.5])
    below = 1 / (1 + np.exp(-4.5 * (np.array(MAYO.cuts) - [[0.5], [1.5]])))  # [stills, cuts]
    assert summary.worst_grade_probabilities == pytest.approx(np.diff([0, *below[1], 1]))
    assert summary.improved_probability == pytest.approx(0.5)
    assert summary.burden == pytest.approx((1 - below).sum(axis=1).mean())


def test_minutes_of_mild_disease_stay_mild_where_a_maximum_does_not():
    random = np.random.default_rng(0)
    for minutes in (1, 20):
        views = np.repeat(random.normal(1, 0.3, minutes * 20), 3 * FPS)
        scores = views + random.normal(0, 0.15, len(views))
        assert result(scores).worst_grade == 1
        assert scores.max() > MAYO.cuts[1]


@pytest.mark.parametrize("around", [0, 1, 2])
@pytest.mark.parametrize(
    "lesion", [[3] * 15, [3, BLUR, BLUR] * 5, [3, *[BLUR] * 4] * 3, [3, 3, *[BLUR] * 12, 3]]
)
def test_three_severe_seconds_count_in_a_long_video_clear_or_patchy(around, lesion):
    assert result([around] * 900 + lesion + [around] * 900).worst_grade == 3


def test_a_second_that_scores_high_as_the_view_is_lost_does_not_count():
    assert result([0] * 50 + [2] * 5 + [BLUR] * 20 + [0] * 50).worst_grade == 0


def test_a_view_that_is_too_brief_to_count_is_pointed_out():
    summary = result([0] * 50 + [BLUR] * 10 + [3] + [BLUR] * 10 + [0] * 50)
    assert summary.worst_grade == 0
    assert summary.cautions[0].startswith("Video at 0:12.0 (frame 60) looks like grade 3")


def test_a_still_is_not_outweighed_by_video():
    summary = result([0] * 1000, stills=[2])
    assert (summary.worst_grade, [peak.evidence for peak in summary.peaks]) == (2, ["still"])


def test_a_freeze_counts_as_a_still_and_once_in_the_burden():
    def with_freeze(frames):
        return curve_of([0] * 50 + [3] * frames + [0] * 50, frozen=range(50, 50 + frames))

    short, long, as_still = with_freeze(6), with_freeze(200), result([0] * 100, stills=[3])
    assert result([0] * 50 + [3] * 6 + [0] * 50).worst_grade == 0
    assert short.summary.worst_grade == long.summary.worst_grade == 3
    assert short.summary.burden == long.summary.burden == pytest.approx(as_still.burden)
    assert [peak.evidence for peak in long.summary.peaks] == ["freeze"]
    assert [frame.index for frame in short.frames if frame.freeze_start == 50] == list(range(50, 56))


@pytest.mark.parametrize(
    ("parts", "no_grade"),
    [
        ({"stills": [0]}, None),
        ({"stills": [BLUR, 0, BLUR, "dye"]}, None),
        ({"stills": [0, 0], "video": [BLUR] * 100}, None),
        ({"video": [0] * 4 + [BLUR] * 16}, None),
        ({"video": ([3] + [BLUR] * 19) * 6}, None),
        ({"video": ([0] + [BLUR] * 19) * 6}, "too_little_assessable"),
        ({"video": [0] * 2 + [BLUR] * 18}, "too_little_assessable"),
        ({"stills": [3] * 2 + ["dye"] * 18}, "too_little_assessable"),
        ({"video": [0] * 100 + [BLUR] * 50, "frozen": range(100)}, "too_little_assessable"),
        ({"stills": [BLUR]}, "nothing_assessable"),
        ({"stills": [UNFAMILIAR]}, "model_does_not_fit"),
        ({"video": [3] * 50 + [UNFAMILIAR] * 50}, "model_does_not_fit"),
        ({"video": [3] * 51 + [UNFAMILIAR] * 49}, None),
    ],
)
def test_only_an_evaluable_study_has_grades_and_a_verdict(parts, no_grade):
    curve = curve_of(**parts)
    summary = curve.summary
    assert (summary.evaluable, summary.no_grade) == (no_grade is None, no_grade)
    change = change_between(study_of(curve_of(stills=[2])), study_of(curve))
    graded = [summary.worst_grade, summary.improved_probability, summary.burden, change.direction]
    assert {value is not None for value in [*graded, change.worst_score_change]} == {summary.evaluable}
    assert bool(summary.grade_shares) == bool(summary.worst_grade_probabilities) == summary.evaluable
    assert ("After: No grade" in change_in_words(change)[1]) != summary.evaluable


def test_a_grade_on_thin_evidence_says_so():
    assert result([BLUR] * 100, stills=[0]).cautions == [PARTLY_UNSEEN]
    assert result([0] * 70 + [UNFAMILIAR] * 30).cautions[0] == PARTLY_UNFAMILIAR
    assert PARTLY_UNFAMILIAR not in result([0] * 70 + ["dye"] * 30).cautions


def test_the_worst_frames_are_the_peaks_and_no_healthy_frame_fills_the_list():
    hill = np.concatenate([np.linspace(0, 3, 100), np.linspace(3, 0, 100)])
    summary = result([*hill, *[0] * 100, *[2] * 20, *[0] * 200])
    assert [peak.seconds for peak in summary.peaks] == pytest.approx([20, 62], abs=1.5)
    assert [peak.score for peak in summary.peaks] == pytest.approx([2.8, 2], abs=0.1)
    assert len(result(np.linspace(0, 0.4, 500), stills=[0, 0.1]).peaks) == 1


def test_a_missing_level_is_said_wherever_a_grade_is():
    curve = curve_of(stills=[0], calibration=NO_ZERO)
    change = change_between(study_of(curve_of(stills=[3], calibration=NO_ZERO)), study_of(curve))
    assert "estimated grade 1 or lower" in headline(curve.summary)
    assert figures(curve)[1].value == "1 or lower"
    assert "from 3 to 1 or lower" in change_in_words(change)[0]
    assert "no frame of grade 0" in curve.summary.cautions[0]
    assert next(csv.DictReader(io.StringIO(curve_csv(curve, {}))))["grade_name"] == "1 or lower"
    assert next(csv.DictReader(io.StringIO(summary_csv(curve))))["worst_grade_name"] == "1 or lower"


def test_other_scales_have_no_chance_of_improvement():
    summary = build_curve("model", rows_of(stills=[0]), MAYO, plain_images=True).summary
    assert (summary.worst_grade, summary.improved_probability) == (0, None)


def test_reasons_are_counted_and_stay_text():
    reason = r"=dye $\broken{$"
    curve = curve_of(stills=[0, reason, BLUR, reason])
    counts = [(some.flaw, some.unusable, some.frames) for some in curve.summary.left_out]
    assert counts == [(None, reason, 2), ("blurred", None, 1)]
    assert list(csv.DictReader(io.StringIO(curve_csv(curve, {}))))[1]["unusable"] == f"'{reason}"
    assert curve_png(curve, lambda _: np.zeros((8, 8, 3), np.uint8)).startswith(b"\x89PNG")


@given(SCORES, SCORES)
def test_a_result_agrees_with_itself(video, stills):
    rows = [replace(one, segment=list(Segment)[one.index // 40]) for one in rows_of(video, stills[:3])]
    curve = build_curve("model", rows, MAYO)
    summary = curve.summary
    assert summary.frames_assessable + sum(some.frames for some in summary.left_out) == len(rows)
    scores = [peak.score for peak in summary.peaks]
    assert scores == sorted(scores, reverse=True)
    if summary.evaluable:
        assert scores[0] - 0.5 <= summary.worst_score <= scores[0]
        assert all(summary.worst_score >= still for still in stills[:3] if still is not BLUR)
        assert all(part.worst_score <= summary.worst_score for part in curve.segments if part.peaks)
        assert sum(summary.worst_grade_probabilities) == pytest.approx(1)
        assert (summary.improved_probability - 0.5) * (1.5 - summary.worst_grade) >= -1e-9
        assert 0 <= summary.burden <= 3


@given(SCORES, st.floats(0, 2), st.randoms())
def test_higher_scores_never_lower_the_highest_peak(video, most, random):
    higher = [score if score is BLUR else score + random.uniform(0, most) for score in video]
    was, now = ([peak.score - 1e-9 for peak in result(scores).peaks[:1]] for scores in (video, higher))
    assert [score + 1e-9 for score in now] >= was


@pytest.mark.parametrize("pattern", [[3, 3, 0], [3] * 10 + [0] * 5, [3, 3, 3, 1, 1]])
def test_disease_that_comes_and_goes_counts(pattern):
    assert result([0] * 50 + pattern * 20 + [0] * 50).worst_grade == 3


@pytest.mark.parametrize(
    "withheld", [{"video": [0] * 200 + ["blood"] * 20}, {"video": [0] * 200, "stills": ["blood"]}]
)
def test_withheld_frames_that_score_as_disease_are_pointed_out(withheld):
    summary = result(**withheld)
    assert summary.worst_grade == 0
    assert "is withheld (blood), but scores like grade 3" in summary.cautions[-1]
    assert not result([3] * 200 + ["blood"] * 20).cautions


def test_a_moment_of_video_has_no_grade_and_a_hung_recorder_a_caution():
    assert not result([0, 0] + [BLUR] * 8).evaluable
    assert result([0] * 3000, frozen=range(3000)).cautions == [BRIEF_VIDEO]


def test_one_frame_that_passes_does_not_make_a_still_of_an_unfamiliar_freeze():
    assert result([0] + [UNFAMILIAR] * 29, frozen=range(30)).no_grade == "model_does_not_fit"


def test_no_segment_has_a_grade_from_a_model_that_does_not_fit_the_study():
    rows = rows_of(stills=[UNFAMILIAR] * 18 + [0, 0])
    rows = [replace(one, segment=Segment.CAECUM if one.assessable else Segment.RECTUM) for one in rows]
    assert [part.no_grade for part in build_curve("model", rows, MAYO).segments] == ["model_does_not_fit"] * 2
