"""A curve is a pure function of a study's rows."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

from endorank.ranker.calibration import Calibration
from endorank.studies.study import Curve, FrameResult, Segment, Summary

WINDOW_SECONDS = 2.0
WORST_FRAMES = 5


class _Point(NamedTuple):
    frame: FrameResult
    smoothed: float
    level: float  # what it contributes to the worst score
    steady: bool  # most of its window is assessable, so its median is no lone glimpse


def build_curve(model_id: str, rows: Iterable[FrameResult], calibration: Calibration | None) -> Curve:
    rows = sorted(rows, key=lambda row: row.index)
    points = _points(rows)
    line = {point.frame.index: point.smoothed for point in points}
    by_segment = {segment: [row for row in rows if row.segment is segment] for segment in Segment}
    return Curve(
        model_id=model_id,
        frames=with_grades(
            [row.model_copy(update={"smoothed": line.get(row.index)}) for row in rows], calibration
        ),
        summary=_summarise(rows, points, calibration),
        segments=[
            _summarise(part, _points(part), calibration, name) for name, part in by_segment.items() if part
        ],
        grade_levels=calibration.levels if calibration else (),
        grade_cuts=calibration.cuts if calibration else (),
    )


def with_grades(rows: list[FrameResult], calibration: Calibration | None) -> list[FrameResult]:
    if calibration is None:
        return rows
    scores = [row.score or 0.0 for row in rows]
    estimates = zip(
        rows, calibration.grades(scores).tolist(), calibration.probabilities(scores).tolist(), strict=True
    )
    return [
        row.model_copy(update={"grade": grade, "grade_probabilities": tuple(chances)})
        if row.assessable
        else row
        for row, grade, chances in estimates
    ]


def _points(rows: Sequence[FrameResult]) -> list[_Point]:
    timed = sorted((row for row in rows if row.time_seconds is not None), key=_time)
    return [*_video_points(timed), *_still_points([row for row in rows if row.time_seconds is None])]


def _still_points(rows: list[FrameResult]) -> Iterator[_Point]:
    """Each still was chosen by a doctor, so it counts on its own. The line is a median of three."""
    for assessable, group in groupby(rows, lambda row: row.assessable):
        run = list(group)
        for at, row in enumerate(run if assessable else ()):
            around = run[at - 1 : at + 2] if 0 < at < len(run) - 1 else [row]
            yield _Point(row, median(map(_score, around)), _score(row), steady=True)


def _video_points(rows: list[FrameResult]) -> Iterator[_Point]:
    """A rolling median, since the raw maximum of noisy scores grows with a video's length."""
    window: list[float] = []
    first = end = 0
    for row in rows:
        while end < len(rows) and _time(rows[end]) <= _time(row) + WINDOW_SECONDS / 2:
            if rows[end].assessable:
                insort(window, _score(rows[end]))
            end += 1
        while _time(rows[first]) < _time(row) - WINDOW_SECONDS / 2:
            if rows[first].assessable:
                del window[bisect_left(window, _score(rows[first]))]
            first += 1
        if row.assessable:
            middle = (window[len(window) // 2] + window[(len(window) - 1) // 2]) / 2
            yield _Point(row, middle, middle, steady=2 * len(window) >= end - first)


def _summarise(
    rows: Sequence[FrameResult],
    points: list[_Point],
    calibration: Calibration | None,
    segment: Segment | None = None,
) -> Summary:
    counted = [point for point in points if point.steady] or points
    ranked = sorted(counted, key=lambda point: (-point.level, -_score(point.frame), point.frame.index))
    worst = ranked[0].level if ranked else None
    scored = sum(row.score is not None for row in rows)
    grades = calibration.grades([_score(point.frame) for point in points]) if calibration and points else None
    return Summary(
        segment=segment,
        worst_score=worst,
        worst_grade=int(calibration.grades([worst])[0]) if calibration and worst is not None else None,
        worst_frames=_distinct(point.frame for point in ranked),
        percent_assessable=100 * len(points) / len(rows) if rows else 0.0,
        frames_received=len(rows),
        frames_scored=scored,
        frames_rejected=len(rows) - scored,
        frames_assessable=len(points),
        grade_shares=[(grades == level).mean() for level in calibration.levels]
        if calibration and grades is not None
        else [],
    )


def _distinct(ranked: Iterable[FrameResult]) -> list[int]:
    chosen: list[FrameResult] = []
    for row in ranked:
        if not any(row.key == other.key or _same_moment(row, other) for other in chosen):
            chosen.append(row)
            if len(chosen) == WORST_FRAMES:
                break
    return [row.index for row in chosen]


def _same_moment(first: FrameResult, second: FrameResult) -> bool:
    timed = first.time_seconds is not None and second.time_seconds is not None
    return timed and abs(_time(first) - _time(second)) < WINDOW_SECONDS


def _time(row: FrameResult) -> float:
    return row.time_seconds or 0.0


def _score(row: FrameResult) -> float:
    return row.score or 0.0
