"""Live studies: dropped frames, a lost source, and the line so far."""

import random
from dataclasses import replace

import pytest

from endorank.client import Capture, Mark
from endorank.ranker.calibration import Calibration
from endorank.studies.curve import build_curve
from endorank.studies.live_line import LiveLine
from endorank.studies.messages import FrameResult
from endorank.studies.wording import figures, headline
from support.pictures import picture
from support.streams import Code, end, frame, send, start

MAYO = Calibration(levels=(0, 1, 2, 3), cuts=(0.5, 1.5, 2.5), slope=4.5)


def live_rows(kept, fps, score=lambda index: 0.0):
    """The rows of a sender that dropped every index but these."""
    return [
        FrameResult(
            index=index,
            key=str(index),
            time_seconds=index / fps,
            score=score(index),
            assessable=True,
            dropped_before=index - before - 1,
        )
        for before, index in zip([-1, *kept], kept, strict=False)
    ]


def curve_of(rows):
    return build_curve("model", rows, MAYO)


def live_frame(index, dropped=0):
    return frame(index, image=picture(index), time_seconds=index / 5, dropped_before=dropped)


def test_a_study_records_what_was_dropped(any_service):
    sent = [
        Capture(index=index, image=picture(index), time_seconds=index / 5, dropped_before=dropped)
        for index, dropped in [(1, 1), (2, 0), (3, 0), (14, 10), (15, 0)]
    ]
    sent.append(Capture(index=16, image=picture(16), time_seconds=4.2, source_was_lost=True))
    study = any_service.admin.stream_study("study", sent)

    summary = study.curve.summary
    assert (study.info.complete, study.info.frames_received, study.info.frames_dropped) == (True, 6, 11)
    assert (summary.frames_dropped, summary.seconds_unseen) == (11, 3.2)
    assert "11 more dropped, 3.2 s unseen" in headline(summary)
    assert figures(study.curve)[-1].note == "Frames dropped: 11. Source lost"
    assert any("3.2 s of the video went unseen" in caution for caution in summary.cautions)
    assert any_service.admin.study("study") == study
    assert any_service.admin.rescore("study").curve.summary.seconds_unseen == 3.2


def test_a_lost_frame_is_not_a_dropped_one_and_can_be_resumed(service):
    _, code, details = send(service, start(), live_frame(0), live_frame(3, 2), live_frame(7, 2), end(8))
    assert (code, details) == (Code.FAILED_PRECONDITION, "1 of 8 frames are missing, the first at index 4")

    (started, *_, last), code, _ = send(service, start(), live_frame(4), live_frame(7, 2), end(8))
    assert (started.started.next_index, started.started.missing_indices) == (8, [4])
    assert (code, last.study.info.frames_received, last.study.info.frames_dropped) == (Code.OK, 4, 4)


@pytest.mark.parametrize(
    ("requests", "cause"),
    [
        ([live_frame(0), live_frame(1), live_frame(3, 2), end(4)], "index 1 was dropped, but it was sent"),
        ([live_frame(0), live_frame(2, 1), end(4)], "the first at index 3"),
        ([live_frame(1, 2), end(2)], "dropped_before"),
        ([frame(1, image=picture(1), dropped_before=1), end(2)], "time_seconds"),
    ],
)
def test_a_wrong_account_of_dropped_frames_completes_nothing(service, requests, cause):
    assert cause in send(service, start(), *requests)[2]
    assert not service.admin.study("study").info.complete


@pytest.mark.parametrize(("fps", "every", "unseen"), [(25, 2, 0), (25, 5, 0), (5, 2, 10), (1, 2, 50)])
def test_a_frame_stands_for_a_fifth_of_a_second_or_for_its_sources_step(fps, every, unseen):
    summary = curve_of(live_rows(range(0, 51 * every, every), fps)).summary
    assert (summary.seconds_unseen, summary.evaluable) == (unseen, True)


def test_a_healthy_look_at_a_tenth_of_the_time_is_no_grade():
    in_one_piece = live_rows([*range(50), *range(950, 1000)], 5)
    spread = live_rows(range(0, 1000, 10), 5)
    lost = live_rows(range(100), 5)
    lost.append(replace(lost[-1], index=100, key="last", time_seconds=200.0, source_was_lost=True))
    only_the_end = live_rows(range(900, 1000), 5)
    for rows in (in_one_piece, spread, lost, only_the_end):
        assert curve_of(rows).summary.no_grade == "too_little_assessable"


def test_a_first_index_from_a_cameras_counter_loses_no_time():
    rows = [replace(row, time_seconds=row.time_seconds - 180) for row in live_rows(range(900, 1000), 5)]
    assert curve_of(rows).summary.seconds_unseen == 0


def test_a_segment_whose_end_went_unseen_is_no_grade():
    rows = live_rows([*range(15), *range(300, 900)], 5)
    marks = [
        Mark(kind="segment", segment="sigmoid", start_seconds=0, end_seconds=60),
        Mark(kind="segment", segment="rectum", start_seconds=60, end_seconds=180),
    ]
    curve = build_curve("model", rows, MAYO, marks=marks)
    sigmoid, rectum = curve.segments
    assert (sigmoid.no_grade, rectum.no_grade) == ("too_little_assessable", None)
    assert sigmoid.seconds_unseen == curve.summary.seconds_unseen == 57


def test_a_lone_frame_amid_dropped_time_is_a_glimpse():
    rows = live_rows([*range(100), 120, *range(140, 240)], 5, lambda index: 3.0 * (index == 120))
    summary = curve_of(rows).summary
    assert summary.worst_grade == 0
    assert any("too briefly to count" in caution for caution in summary.cautions)


def test_a_picture_that_is_repeated_after_a_loss_is_no_freeze():
    rows = live_rows([*range(10), 30], 5)
    rows[-1] = replace(rows[-1], key=rows[-2].key)
    assert not any(row.freeze_start for row in curve_of(rows).frames)


@pytest.mark.parametrize("seed", range(3))
def test_the_live_line_is_the_end_of_the_curve_so_far(seed):
    rng = random.Random(seed)
    rows = live_rows(sorted(rng.sample(range(200), 70)), 25, lambda _: rng.random())
    rows = [replace(row, assessable=rng.random() < 0.7) for row in rows]
    lookups = []

    def stored_rows_at(indices):
        lookups.append(indices)
        return {row.index: row for row in rows if row.index in indices}

    line = LiveLine(stored_rows_at)
    for count in range(20, len(rows)):  # as in a stream that was resumed
        assert line.extend(rows[count]).smoothed == curve_of(rows[: count + 1]).frames[-1].smoothed
    assert len(lookups) == 1


def test_each_result_of_a_stream_has_the_line(service):
    send(service, start(), live_frame(0), live_frame(1))
    (_, result, last), _, _ = send(service, start(), live_frame(3, 1), end(4))
    scores = sorted(row.score for row in last.study.curve.frames)
    assert result.frame.smoothed == scores[1]
