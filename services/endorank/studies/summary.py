"""A study's result: what is said of it, wherever it is shown."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from endorank.frames.quality import Flaw
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import IMPROVED_GRADE, level_names, missing_levels_warning, tells_improvement
from endorank.studies import wording
from endorank.studies.coverage import Coverage, coverage_of
from endorank.studies.messages import BEFORE_WITHDRAWAL, FrameResult, LeftOut, NoGrade, Peak, Summary
from endorank.studies.peaks import peaks_of
from endorank.studies.smoothing import Point, smooth, views_of, worst_view

NOTABLE_UNSEEN_SECONDS = 1.0


def summarise(
    rows: Sequence[FrameResult],
    points: list[Point],
    views: list[Point],
    calibration: Calibration | None,
    plain_images: bool,
    model_fits: bool = True,
    unseen_after: float = 0.0,
) -> Summary:
    """The result of these rows, which are in capture order, and whose points and views these are.

    A segment is told whether the model fits its study, and how many seconds went unseen at its end.
    """
    peaks = [_peak(point) for point in peaks_of(views, calibration)]
    coverage = coverage_of(rows, views, unseen_after)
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
        seconds_unseen=round(sum(row.unseen_seconds for row in rows) + unseen_after, 3),
    )
    if no_grade:
        return summary.model_copy(update={"cautions": [wording.WHY_NO_GRADE[no_grade]]})
    if calibration:
        summary = _graded(summary, points, views, calibration, plain_images)
    cautions = list(_thin_evidence(summary, coverage))
    to_check = {}
    if calibration and summary.worst_grade is not None:
        to_check = dict(_worse_views(summary.worst_grade, rows, views, calibration, plain_images))
        cautions += to_check.values()
        if warning := missing_levels_warning(calibration.levels, plain_images):
            cautions.append(warning)
    return summary.model_copy(update={"cautions": cautions, "frames_to_check": list(to_check)})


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
    counts = Counter(_reasons(row) for row in rows if not row.assessable)
    return [
        LeftOut(flaw=flaw, unusable=unusable, excluded=excluded, frames=count)
        for (flaw, unusable, excluded), count in counts.most_common()
    ]


def _reasons(row: FrameResult) -> tuple[Flaw | None, str | None, str | None]:
    """A row's flaw, the gate's reason and a mark's. A mark's hides the other two."""
    return (None, None, row.excluded) if row.excluded else (row.flaw, row.unusable, None)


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


def _thin_evidence(summary: Summary, coverage: Coverage) -> Iterator[str]:
    """The cautions about how much an evaluable result rests on."""
    if coverage.is_partly_unseen:
        yield wording.PARTLY_UNSEEN
    if summary.seconds_unseen >= NOTABLE_UNSEEN_SECONDS:
        yield wording.unseen_time(summary)
    if coverage.is_partly_unfamiliar:
        yield wording.PARTLY_UNFAMILIAR
    if coverage.is_brief_video:
        yield wording.BRIEF_VIDEO


def _worse_views(
    worst_grade: int,
    rows: Sequence[FrameResult],
    views: list[Point],
    calibration: Calibration,
    plain_images: bool,
) -> Iterator[tuple[int, str]]:
    """The index of each view that does not count but looks much worse than the result, and the caution about it."""
    names = dict(zip(calibration.levels, level_names(calibration.levels, plain_images), strict=True))

    def name_if_much_worse(score: float) -> str | None:
        grade = int(calibration.grades([score])[0])
        hides_disease = worst_grade <= IMPROVED_GRADE < grade
        return names[grade] if hides_disease or grade > worst_grade + 1 else None

    # The line shows what lasts about a second, which is too short to set the grade.
    highest = max(views, key=lambda view: view.smoothed)
    if name := name_if_much_worse(highest.smoothed):
        yield highest.row.index, wording.brief_view(_peak(highest), name)
    # A gate can be wrong, and what was seen on the way in may have been missed on the way out.
    for is_left_out in (_is_withheld, _is_of_insertion):
        worst = _worst_among(rows, is_left_out, calibration)
        if worst and (name := name_if_much_worse(worst.severity)):
            yield worst.row.index, wording.withheld_view(_peak(worst), name, worst.row)


def _is_withheld(row: FrameResult) -> bool:
    return row.unusable is not None and row.excluded is None


def _is_of_insertion(row: FrameResult) -> bool:
    """Whether the frame would count, had it not come before withdrawal."""
    return row.excluded == BEFORE_WITHDRAWAL and row.score is not None and not (row.flaw or row.unusable)


def _worst_among(
    rows: Sequence[FrameResult], is_one: Callable[[FrameResult], bool], calibration: Calibration
) -> Point | None:
    """The view that would be the worst, if some of the rows were assessable and no others."""
    if not any(map(is_one, rows)):
        return None
    only_those = [replace(row, assessable=is_one(row)) for row in rows]
    return worst_view(views_of(smooth(only_those, calibration.cuts)))
