import csv
import io
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from endorank.studies.curve import build_curve
from endorank.studies.export import curve_csv
from endorank.studies.messages import FrameResult
from endorank.studies.picture import curve_png
from endorank.studies.wording import headline


def curve_of(scores, fps=None, flawed=(), times=None):
    times = times or [fps and at / fps for at in range(len(scores))]
    rows = [
        FrameResult(
            index=at,
            key=str(at),
            score=score,
            uncertainty=0.1,
            assessable=at not in flawed,
            time_seconds=time,
        )
        for at, (score, time) in enumerate(zip(scores, times, strict=True))
    ]
    return build_curve("model", reversed(rows), None)


def test_of_stills_the_worst_assessable_frame_counts():
    curve = curve_of([0, 5, 1, 2, 9, 3], flawed={4})
    assert [frame.smoothed for frame in curve.frames] == [0, 1, 2, 2, None, 3]
    assert (curve.summary.worst_score, curve.summary.worst_frames) == (5, [1, 5])


def test_in_video_a_spike_does_not_count_but_three_seconds_do():
    scores = np.zeros(100)
    scores[10], scores[50:65] = 9, 2
    summary = curve_of(scores, fps=5).summary
    assert summary.worst_score == 2
    (peak,) = summary.peaks
    assert 10 <= peak.seconds == peak.index / 5 < 13


def test_a_glimpse_amid_blur_does_not_set_the_worst_score():
    scores = np.ones(60)
    scores[45] = 9
    assert curve_of(scores, fps=5, flawed=set(range(30, 60)) - {45}).summary.worst_score == 1
    assert curve_of(scores, fps=5, flawed=set(range(60)) - {45}).summary.worst_score == 9


def test_a_glimpse_is_as_lone_at_a_higher_frame_rate():
    scores = np.ones(300)
    scores[225:230] = 9
    assert (
        curve_of(scores, fps=25, flawed=set(range(150, 300)) - set(range(225, 230))).summary.worst_score == 1
    )


@pytest.mark.parametrize("fps", [5, 25])
@pytest.mark.parametrize("share", [0.4, 0.2, 0.02])
def test_severe_disease_counts_however_patchy_the_view(fps, share):
    scores = [0] * 10 * fps + [3] * 60 * fps
    patchy = range(10 * fps, len(scores))
    seen = set(patchy[:: round(1 / share)]) if share < 0.4 else {at for at in patchy if at % 5 < 2}
    assert curve_of(scores, fps, flawed=set(patchy) - seen).summary.worst_score == 3


FOCAL = [1] * 200 + [3] * 20 + [1] * 80  # at 5 frames a second, four seconds of severe disease
ODD_CLOCKS = {
    "all zero": [0] * 300,
    "restarts with each clip": [at % 100 / 5 for at in range(300)],
    "restarts after very short clips": [at % 3 / 5 for at in range(300)],
    "minutes": [at / 5 / 60 for at in range(300)],
    "stuck for a while": [min(at, 150) / 5 for at in range(300)],
    "whole seconds": [at // 5 for at in range(300)],
    "seconds since 1970": [1.8e9 + at / 5 for at in range(300)],
}


@pytest.mark.parametrize("clock", ODD_CLOCKS)
def test_an_odd_clock_does_not_hide_disease(clock):
    assert curve_of(FOCAL, times=ODD_CLOCKS[clock]).summary.worst_score == 3


def test_clips_with_their_own_clocks_are_still_smoothed():
    scores = [1] * 300
    scores[150] = 9
    assert curve_of(scores, times=ODD_CLOCKS["restarts with each clip"]).summary.worst_score == 1


@given(st.lists(st.floats(0, 100) | st.none(), min_size=1, max_size=90), st.randoms())
def test_with_any_times_the_worst_score_lies_among_the_scores(times, random):
    scores = [random.uniform(-9, 9) for _ in times]
    assert min(scores) <= curve_of(scores, times=times).summary.worst_score <= max(scores)


@given(
    st.lists(st.floats(-9, 9), max_size=40), st.sampled_from([0.25, 1, 4, 16]), st.sets(st.integers(0, 40))
)
def test_the_line_is_the_two_second_rolling_median(scores, fps, flawed):
    for frame in curve_of(scores, fps, flawed).frames:
        near = [score for at, score in enumerate(scores) if abs(at - frame.index) <= fps and at not in flawed]
        assert frame.smoothed == (pytest.approx(median(near)) if frame.assessable else None)


@pytest.mark.parametrize("scores", [[], [1.0, 2.0]])
def test_with_nothing_assessable_there_is_no_score(scores):
    curve = curve_of(scores, flawed={0, 1})
    assert (curve.summary.worst_score, curve.summary.percent_assessable) == (None, 0)
    assert headline(curve.summary).startswith("Not evaluable")
    assert curve.summary.cautions == ["No grade: nothing is assessable."]
    assert Image.open(io.BytesIO(curve_png(curve, None, title=r"$\broken{"))).format == "PNG"


def test_a_file_name_is_no_formula_but_a_score_stays_a_number():
    (row,) = csv.DictReader(io.StringIO(curve_csv(curve_of([-1.5]), {0: "=cmd|x.jpg"})))
    assert (row["source"], row["score"]) == ("'=cmd|x.jpg", "-1.5")


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("stills_first", [True, False])
def test_stills_that_are_stamped_zero_count_beside_a_clip(count, stills_first):
    stills = [(1, 0.0)] * (count - 1) + [(3, 0.0)]
    clip = [(1, at / 5) for at in range(30)]
    scores, times = zip(*(stills + clip if stills_first else clip + stills), strict=True)
    assert curve_of(scores, times=times).summary.worst_score == 3


def test_frames_that_bear_the_start_of_their_clip_hide_nothing_and_rounded_times_are_smoothed():
    scores = [1] * 80
    scores[20:25] = [3] * 5
    assert curve_of(scores, times=[at // 20 * 4 for at in range(80)]).summary.worst_score == 3
    assert curve_of(scores, times=[at // 20 for at in range(80)]).summary.worst_score == 1
