"""A study's curve, as a pure function of its rows and marks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from endorank.batches import batched
from endorank.frames.capture import Segment
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import level_names
from endorank.studies.freezes import freeze_starts
from endorank.studies.marks import with_marks
from endorank.studies.messages import Curve, FrameResult, Mark, NoGrade
from endorank.studies.smoothing import Point, smooth, views_of, worst_view
from endorank.studies.summary import summarise
from endorank.studies.unseen import unseen_after_segments, unseen_seconds
from endorank.studies.wording import scale_name

SUMMARY_VERSION = 2  # raise it when the same rows would give another worst score; stored ones are then redone
_GRADED_AT_ONCE = 10_000  # rows; it bounds the memory that a long study takes


def build_curve(
    model_id: str,
    rows: Iterable[FrameResult],
    calibration: Calibration | None,
    plain_images: bool = False,
    marks: Sequence[Mark] = (),
) -> Curve:
    """Find a study's freezes, apply its marks, smooth and grade its rows, and summarise the whole and each segment."""
    rows = sorted(rows, key=lambda row: row.index)
    rows = _with_unseen_time(rows)
    rows = _with_freezes(rows)
    rows = with_marks(rows, marks)
    levels = calibration.levels if calibration else ()
    cuts = calibration.cuts if calibration else ()
    points = smooth(rows, cuts)
    views = views_of(points)
    summary = summarise(rows, points, views, calibration, plain_images)

    model_fits = summary.no_grade is not NoGrade.MODEL_DOES_NOT_FIT
    unseen_after = unseen_after_segments(rows)
    segments = []
    severity_in_segment: dict[int, float] = {}
    for segment in Segment:
        its_rows = [row for row in rows if row.segment is segment]
        if its_rows:
            its_points = smooth(its_rows, cuts)
            its_views = _in_step_with(views, views_of(its_points))
            its_summary = summarise(
                its_rows,
                its_points,
                its_views,
                calibration,
                plain_images,
                model_fits,
                unseen_after.get(segment, 0.0),
            )
            segments.append(its_summary.model_copy(update={"segment": segment}))
            severity_in_segment |= _severities(its_views)

    line = {point.row.index: point.smoothed for point in points}
    severity = _severities(views)
    finished_rows = (
        replace(
            row,
            smoothed=line.get(row.index),
            severity=severity.get(row.index),
            segment_severity=severity_in_segment.get(row.index),
        )
        for row in rows
    )
    return Curve(
        model_id=model_id,
        frames=with_grades(finished_rows, calibration),
        summary=summary,
        segments=segments,
        grade_levels=levels,
        grade_cuts=cuts,
        grade_names=level_names(levels, plain_images),
        marks=tuple(marks),
        scale=scale_name(levels, plain_images),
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


def _severities(views: list[Point]) -> dict[int, float]:
    return {view.row.index: view.severity for view in views}


def _in_step_with(whole: list[Point], views: list[Point]) -> list[Point]:
    """A segment's views. None reads worse than the whole study, and the study's worst view reads no better."""
    if not views:
        return views
    worst = worst_view(whole)
    return [
        view._replace(
            severity=worst.severity if view.row is worst.row else min(view.severity, worst.severity)
        )
        for view in views
    ]


def _with_unseen_time(rows: list[FrameResult]) -> list[FrameResult]:
    unseen = unseen_seconds(rows)
    return [replace(row, unseen_seconds=unseen[row.index]) if row.index in unseen else row for row in rows]


def _with_freezes(rows: list[FrameResult]) -> list[FrameResult]:
    starts = freeze_starts(rows)
    return [replace(row, freeze_start=starts[row.index]) if row.index in starts else row for row in rows]
