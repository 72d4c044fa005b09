"""How a patient changed from one study to another."""

import math

from endorank.studies.messages import Change, Direction, Evidence, Study, StudyInfo
from endorank.studies.smoothing import Point, smooth, views_of, worst_view


def change_between(before: Study, after: Study) -> Change:
    """Compare the worst scores of two studies, which must be by one model.

    If their days say that they are the wrong way round, they are swapped.
    """
    if is_reversed(before.info, after.info):
        before, after = after, before
    earlier = views_of(smooth(before.curve.frames, before.curve.grade_cuts))
    later = views_of(smooth(after.curve.frames, after.curve.grade_cuts))
    is_still = [point.seconds is None for point in [*earlier, *later]]
    alike = all(is_still) or not any(is_still)
    if not (before.curve.summary.evaluable and after.curve.summary.evaluable):
        return Change(before=before, after=after, alike=alike)

    was, now = worst_view(earlier), worst_view(later)
    alike = alike and was.evidence is now.evidence  # one may be a freeze
    difference = now.severity - was.severity
    if not alike:
        difference = max((_agreed_part(difference, one) for one in _like_for_like(earlier, later)), key=abs)
    margin = math.hypot(was.row.uncertainty or 0, now.row.uncertainty or 0)
    direction = _direction(difference, margin)
    return Change(before=before, after=after, worst_score_change=difference, direction=direction, alike=alike)


def is_reversed(before: StudyInfo, after: StudyInfo) -> bool:
    """Whether their days say that `after` came first."""
    return before.day is not None and after.day is not None and after.day < before.day


def _like_for_like(earlier: list[Point], later: list[Point]) -> list[float]:
    """The change in the stills and freezes, and in the moving video, as far as both studies have them.

    A still counts alone and a video by what is sustained, which is lower, so neither can be set against the other.
    If that is all there is, the one measure that they share is the worst single frame.
    """
    changes = []
    for kinds in ({Evidence.STILL, Evidence.FREEZE}, {Evidence.VIDEO}):
        was = [point for point in earlier if point.evidence in kinds]
        now = [point for point in later if point.evidence in kinds]
        if was and now:
            changes.append(worst_view(now).severity - worst_view(was).severity)
    return changes or [max(point.score for point in later) - max(point.score for point in earlier)]


def _agreed_part(first: float, second: float) -> float:
    """As much of a change as two measures of it both show."""
    have_same_sign = first * second > 0
    return min(first, second, key=abs) if have_same_sign else 0.0


def _direction(difference: float, margin: float) -> Direction:
    if abs(difference) <= margin:
        return Direction.UNCLEAR
    return Direction.WORSE if difference > 0 else Direction.BETTER
