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
_GRADED_AT_ONCE = 10_000  # rows; it bounds the memory that a long study takes


def build_curve(model_id: str, rows: Iterable[FrameResult], calibration: Calibration | None) -> Curve:
    """Smooth a study's rows, grade them, and summarise the whole and each segment."""
    rows = sorted(rows, key=lambda row: row.index)
    points = smooth(rows)
    segments = []
    for segment in Segment:
        its_rows = [row for row in rows if row.segment is segment]
        if its_rows:
            segments.append(_summarise(its_rows, smooth(its_rows), calibration, segment))
    smoothed_at = {point.row.index: point.smoothed for point in points}
    smoothed_rows = (replace(row, smoothed=smoothed_at.get(row.index)) for row in rows)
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
    for batch in batched(rows, _GRADED_AT_ONCE):
        scores = [row.score or 0.0 for row in batch]  # the grade of a row with no score is not used
        grades = calibration.grades(scores).tolist()
        probabilities = calibration.probabilities(scores).tolist()
        for row, grade, chances in zip(batch, grades, probabilities, strict=True):
            if row.assessable:
                row = replace(row, grade=grade, grade_probabilities=tuple(chances))
            graded.append(row)
    return graded


def _summarise(
    rows: Sequence[FrameResult],
    points: list[Point],
    calibration: Calibration | None,
    segment: Segment | None = None,
) -> Summary:
    worst_first = sorted(points, key=lambda point: (-point.severity, -point.score, point.row.index))
    worst_score = worst_first[0].severity if points else None
    worst_grade = None
    grade_shares = []
    if calibration and points:
        worst_grade = int(calibration.grades([worst_first[0].severity])[0])
        grades = calibration.grades([point.score for point in points])
        grade_shares = [(grades == level).mean() for level in calibration.levels]
    return Summary(
        segment=segment,
        worst_score=worst_score,
        worst_grade=worst_grade,
        worst_frames=_first_distinct(worst_first),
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
