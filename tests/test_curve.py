import csv
import io
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from endorank.studies.curve import build_curve
from endorank.studies.export import curve_csv, headline
from endorank.studies.picture import curve_png
from endorank.studies.study import FrameResult


def curve_of(scores, fps=None, flawed=()):
    rows = [
        FrameResult(
            index=at,
            key=str(at),
            score=score,
            uncertainty=0.1,
            assessable=at not in flawed,
            time_seconds=fps and at / fps,
        )
        for at, score in enumerate(scores)
    ]
    return build_curve("model", reversed(rows), None)


def test_of_stills_the_worst_assessable_frame_counts():
    curve = curve_of([0, 5, 1, 2, 9, 3], flawed={4})
    assert [frame.smoothed for frame in curve.frames] == [0, 1, 2, 2, None, 3]
    assert (curve.summary.worst_score, curve.summary.worst_frames) == (5, [1, 5, 3, 2, 0])


def test_in_video_a_spike_does_not_count_but_two_seconds_do():
    scores = np.zeros(100)
    scores[10], scores[50:62] = 9, 2
    summary = curve_of(scores, fps=5).summary
    assert summary.worst_score == 2
    assert 50 <= summary.worst_frames[0] < 62
    assert np.diff(sorted(summary.worst_frames)).min() >= 10


def test_a_glimpse_amid_blur_does_not_set_the_worst_score():
    scores = np.ones(60)
    scores[45] = 9
    assert curve_of(scores, fps=5, flawed=set(range(30, 60)) - {45}).summary.worst_score == 1
    assert curve_of(scores, fps=5, flawed=set(range(60)) - {45}).summary.worst_score == 9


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
    assert "nothing is assessable" in headline(curve.summary)
    assert Image.open(io.BytesIO(curve_png(curve, None, title=r"$\broken{"))).format == "PNG"


def test_a_file_name_is_no_formula_but_a_score_stays_a_number():
    (row,) = csv.DictReader(io.StringIO(curve_csv(curve_of([-1.5]), {0: "=cmd|x.jpg"})))
    assert (row["source"], row["score"]) == ("'=cmd|x.jpg", "-1.5")
