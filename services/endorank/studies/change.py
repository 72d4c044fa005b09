"""How a patient changed from one study to another."""

import math

from endorank.studies.messages import Change, Direction, Study, StudyInfo
from endorank.studies.smoothing import Point, smooth


def change_between(before: Study, after: Study) -> Change:
    """Compare the worst scores of two studies, which must be by one model.

    If their days say that they are the wrong way round, they are swapped.
    """
    if is_reversed(before.info, after.info):
        before, after = after, before
    earlier = smooth(before.curve.frames)
    later = smooth(after.curve.frames)
    is_still = [point.seconds is None for point in [*earlier, *later]]
    alike = all(is_still) or not any(is_still)
    if not earlier or not later:
        return Change(before=before, after=after, alike=alike)

    was, now = _worst(earlier), _worst(later)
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
    """The change in the stills and in the video, as far as both studies have them.

    A still counts alone and a video by its median, which is lower, so the two cannot be set against each other.
    If that is all there is, the one measure that they share is the worst single frame.
    """
    changes = []
    for stills in (True, False):
        was = [point for point in earlier if (point.seconds is None) == stills]
        now = [point for point in later if (point.seconds is None) == stills]
        if was and now:
            changes.append(_worst(now).severity - _worst(was).severity)
    return changes or [max(point.score for point in later) - max(point.score for point in earlier)]


def _worst(points: list[Point]) -> Point:
    return max(points, key=lambda point: (point.severity, point.score))


def _agreed_part(first: float, second: float) -> float:
    """As much of a change as two measures of it both show."""
    have_same_sign = first * second > 0
    return min(first, second, key=abs) if have_same_sign else 0.0


def _direction(difference: float, margin: float) -> Direction:
    if abs(difference) <= margin:
        return Direction.UNCLEAR
    return Direction.WORSE if difference > 0 else Direction.BETTER
