"""A study's curve and its summary, as a pure function of its rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from endorank.batches import batched
from endorank.frames.capture import Segment
from endorank.ranker.calibration import Calibration
from endorank.studies.messages import Curve, FrameResult, Summary
from endorank.studies.smoothing import WINDOW_SECONDS, Point, smooth

SUMMARY_VERSION = 2  # raise it when the same rows would give another worst score; stored ones are then redone
WORST_FRAMES = 5


def build_curve(model_id: str, rows: Iterable[FrameResult], calibration: Calibration | None) -> Curve:
    rows = sorted(rows, key=lambda row: row.index)
    points = smooth(rows)
    segments = []
    for segment in Segment:
        if its_rows := [row for row in rows if row.segment is segment]:
            segments.append(_summarise(its_rows, smooth(its_rows), calibration, segment))
    line = {point.row.index: point.smoothed for point in points}
    smoothed_rows = (replace(row, smoothed=line.get(row.index)) for row in rows)
    return Curve(
        model_id=model_id,
        frames=with_grades(smoothed_rows, calibration),
        summary=_summarise(rows, points, calibration),
        segments=segments,
        grade_levels=calibration.levels if calibration else (),
        grade_cuts=calibration.cuts if calibration else (),
    )


def with_grades(rows: Iterable[FrameResult], calibration: Calibration | None) -> list[FrameResult]:
    """The rows, with a grade and its probabilities for each that is assessable."""
    if calibration is None:
        return list(rows)
    graded = []
    for some in batched(rows, 10_000):
        scores = [row.score or 0.0 for row in some]
        grades = calibration.grades(scores).tolist()
        probabilities = calibration.probabilities(scores).tolist()
        for row, grade, chances in zip(some, grades, probabilities, strict=True):
            graded.append(
                replace(row, grade=grade, grade_probabilities=tuple(chances)) if row.assessable else row
            )
    return graded


def _summarise(
    rows: Sequence[FrameResult],
    points: list[Point],
    calibration: Calibration | None,
    segment: Segment | None = None,
) -> Summary:
    ranked = sorted(points, key=lambda point: (-point.level, -point.score, point.row.index))
    worst_score = ranked[0].level if ranked else None
    worst_grade = None
    grade_shares = []
    if calibration and points:
        worst_grade = int(calibration.grades([ranked[0].level])[0])
        grades = calibration.grades([point.score for point in points])
        grade_shares = [(grades == level).mean() for level in calibration.levels]
    return Summary(
        segment=segment,
        worst_score=worst_score,
        worst_grade=worst_grade,
        worst_frames=_first_distinct(ranked),
        percent_assessable=100 * len(points) / len(rows) if rows else 0.0,
        frames_received=len(rows),
        frames_scored=sum(row.score is not None for row in rows),
        frames_rejected=sum(row.error is not None for row in rows),
        frames_assessable=len(points),
        grade_shares=grade_shares,
    )


def _first_distinct(ranked: Iterable[Point]) -> list[int]:
    """The indices of the first few points that differ in their pixels and in their moment."""
    chosen: list[Point] = []
    for point in ranked:
        if not any(point.row.key == other.row.key or _same_moment(point, other) for other in chosen):
            chosen.append(point)
        if len(chosen) == WORST_FRAMES:
            break
    return [point.row.index for point in chosen]


def _same_moment(first: Point, second: Point) -> bool:
    if first.seconds is None or second.seconds is None:
        return False
    return abs(first.seconds - second.seconds) < WINDOW_SECONDS
