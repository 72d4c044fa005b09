"""A study's result: what is said of it, wherever it is shown."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import IMPROVED_GRADE, level_names, missing_levels_warning, tells_improvement
from endorank.studies import wording
from endorank.studies.coverage import Coverage, coverage_of
from endorank.studies.messages import FrameResult, LeftOut, NoGrade, Peak, Summary
from endorank.studies.peaks import peaks_of
from endorank.studies.smoothing import Point, smooth, views_of

NOTABLE_UNSEEN_SECONDS = 1.0


def summarise(
    rows: Sequence[FrameResult],
    points: list[Point],
    calibration: Calibration | None,
    plain_images: bool,
    model_fits: bool = True,
) -> Summary:
    """The result of these rows, which are in capture order, and whose points these are.

    A segment is told whether the model fits its study.
    """
    views = views_of(points)
    peaks = [_peak(point) for point in peaks_of(views, calibration)]
    coverage = coverage_of(rows, views)
    no_grade = (
        coverage.why_no_grade(_diseased(views, calibration)) if model_fits else NoGrade.MODEL_DOES_NOT_FIT
    )
    summary = Summary(
        worst_score=max((view.severity for view in views), default=None),
        worst_frames=[peak.index for peak in peaks],
        peaks=peaks,
        percent_assessable=100 * len(points) / len(rows) if rows else 0.0,
        frames_received=len(rows),
        frames_scored=sum(row.score is not None for row in rows),
        frames_rejected=sum(row.error is not None for row in rows),
        frames_assessable=len(points),
        grade_shares=[],
        left_out=_left_out(rows),
        evaluable=no_grade is None,
        no_grade=no_grade,
        frames_dropped=sum(row.dropped_before for row in rows),
        seconds_unseen=round(sum(row.unseen_seconds for row in rows), 3),
    )
    if no_grade:
        return summary.model_copy(update={"cautions": [wording.WHY_NO_GRADE[no_grade]]})
    if calibration:
        summary = _graded(summary, points, views, calibration, plain_images)
    cautions = list(_cautions(summary, coverage, rows, views, calibration, plain_images))
    return summary.model_copy(update={"cautions": cautions})


def _peak(point: Point) -> Peak:
    return Peak(index=point.row.index, seconds=point.seconds, score=point.sustained, evidence=point.evidence)


def _diseased(views: Sequence[Point], calibration: Calibration | None) -> int:
    """How many views count for a grade that is not improved."""
    if calibration is None:
        return 0
    grades = calibration.grades([view.severity for view in views])
    is_surely_diseased = (grades > IMPROVED_GRADE) & (grades > calibration.levels[0])
    return int(is_surely_diseased.sum())


def _left_out(rows: Sequence[FrameResult]) -> list[LeftOut]:
    counts = Counter((row.flaw, row.unusable) for row in rows if not row.assessable)
    return [
        LeftOut(flaw=flaw, unusable=unusable, frames=count)
        for (flaw, unusable), count in counts.most_common()
    ]


def _graded(
    summary: Summary, points: list[Point], views: list[Point], calibration: Calibration, plain_images: bool
) -> Summary:
    """An evaluable summary, with all that needs grades."""
    levels = calibration.levels
    worst_score = max(view.severity for view in views)
    worst_grade = int(calibration.grades([worst_score])[0])
    probabilities = calibration.probabilities([worst_score])[0]
    improved = None
    if tells_improvement(levels, plain_images):
        improved = float(probabilities[: levels.index(IMPROVED_GRADE) + 1].sum())
    expected_grades = calibration.probabilities([view.score for view in views]) @ levels
    frame_grades = calibration.grades([point.score for point in points])
    graded = {
        "worst_grade": worst_grade,
        "worst_grade_name": level_names(levels, plain_images)[levels.index(worst_grade)],
        "worst_grade_probabilities": probabilities.tolist(),
        "improved_probability": improved,
        "burden": float(expected_grades.mean()),
        "grade_shares": [float((frame_grades == level).mean()) for level in levels],
    }
    return summary.model_copy(update=graded)


def _cautions(
    summary: Summary,
    coverage: Coverage,
    rows: Sequence[FrameResult],
    views: list[Point],
    calibration: Calibration | None,
    plain_images: bool,
) -> Iterator[str]:
    """Where the evidence for an evaluable result is thin."""
    if coverage.is_partly_unseen:
        yield wording.PARTLY_UNSEEN
    if summary.seconds_unseen >= NOTABLE_UNSEEN_SECONDS:
        yield wording.unseen_time(summary)
    if coverage.is_partly_unfamiliar:
        yield wording.PARTLY_UNFAMILIAR
    if coverage.is_brief_video:
        yield wording.BRIEF_VIDEO
    if calibration is None or summary.worst_grade is None:
        return
    worst_grade = summary.worst_grade
    names = dict(zip(calibration.levels, level_names(calibration.levels, plain_images), strict=True))

    def name_if_much_worse(score: float) -> str | None:
        grade = int(calibration.grades([score])[0])
        hides_disease = worst_grade <= IMPROVED_GRADE < grade
        return names[grade] if hides_disease or grade > worst_grade + 1 else None

    # The line shows what lasts about a second, which is too short to set the grade.
    highest = max(views, key=lambda view: view.smoothed)
    if name := name_if_much_worse(highest.smoothed):
        yield wording.brief_view(_peak(highest), name)
    withheld = _worst_withheld(rows, calibration)
    if withheld and (name := name_if_much_worse(withheld.severity)):
        yield wording.withheld_view(_peak(withheld), name, withheld.row)
    if warning := missing_levels_warning(calibration.levels, plain_images):
        yield warning


def _worst_withheld(rows: Sequence[FrameResult], calibration: Calibration) -> Point | None:
    """The view that would be the worst of those that the gate withheld, since a gate too can be wrong."""
    if not any(row.unusable for row in rows):
        return None
    only_withheld = [replace(row, assessable=row.unusable is not None) for row in rows]
    views = views_of(smooth(only_withheld, calibration.cuts))
    return max(views, key=lambda view: (view.severity, view.sustained))
