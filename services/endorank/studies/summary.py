"""A study's result: what is said of it, wherever it is shown."""

from collections import Counter
from collections.abc import Iterator, Sequence

from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import IMPROVED_GRADE, level_names, missing_levels_warning, tells_improvement
from endorank.studies import wording
from endorank.studies.coverage import Coverage, coverage_of
from endorank.studies.messages import FrameResult, LeftOut, Peak, Summary
from endorank.studies.peaks import peaks_of
from endorank.studies.smoothing import Point, views_of


def summarise(
    rows: Sequence[FrameResult], points: list[Point], calibration: Calibration | None, plain_images: bool
) -> Summary:
    """The result of these rows, which are in capture order, and whose points these are."""
    views = views_of(points)
    peaks = [_peak(point) for point in peaks_of(views, calibration)]
    coverage = coverage_of(rows, views)
    no_grade = coverage.why_no_grade(_diseased(views, calibration))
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
    )
    if no_grade:
        return summary.model_copy(update={"cautions": [wording.WHY_NO_GRADE[no_grade]]})
    if calibration:
        summary = _graded(summary, points, views, calibration, plain_images)
    cautions = list(_cautions(summary, coverage, views, calibration, plain_images))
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
    views: list[Point],
    calibration: Calibration | None,
    plain_images: bool,
) -> Iterator[str]:
    """Where the evidence for an evaluable result is thin."""
    if coverage.is_partly_unseen:
        yield wording.PARTLY_UNSEEN
    if coverage.is_partly_unfamiliar:
        yield wording.PARTLY_UNFAMILIAR
    if calibration is None or summary.worst_grade is None:
        return
    # The line shows what lasts about a second, which is too short to set the grade.
    highest = max(views, key=lambda view: view.smoothed)
    brief_grade = int(calibration.grades([highest.smoothed])[0])
    hides_disease = summary.worst_grade <= IMPROVED_GRADE < brief_grade
    if hides_disease or brief_grade > summary.worst_grade + 1:
        names = level_names(calibration.levels, plain_images)
        yield wording.brief_view(_peak(highest), names[calibration.levels.index(brief_grade)])
    if warning := missing_levels_warning(calibration.levels, plain_images):
        yield warning
