"""How a patient changed from one study to another."""

import math

from endorank.studies.messages import Change, Direction, Study, StudyInfo
from endorank.studies.smoothing import Point, smooth


def change_between(before: Study, after: Study) -> Change:
    """Both must be scored by one model. If their days say that they are the wrong way round, they are swapped."""
    if is_reversed(before.info, after.info):
        before, after = after, before
    earlier = smooth(before.curve.frames)
    later = smooth(after.curve.frames)
    alike = len({point.seconds is None for point in [*earlier, *later]}) < 2
    if not earlier or not later:
        return Change(before=before, after=after, alike=alike)

    was, now = _worst(earlier), _worst(later)
    difference = now.level - was.level
    if not alike:
        # A still counts alone and a video by its median, which is lower. So measure both alike as well.
        in_single_frames = max(point.score for point in later) - max(point.score for point in earlier)
        difference = _agreed_part(difference, in_single_frames)
    margin = math.hypot(was.row.uncertainty or 0, now.row.uncertainty or 0)
    direction = _direction(difference, margin)
    return Change(before=before, after=after, worst_score_change=difference, direction=direction, alike=alike)


def is_reversed(before: StudyInfo, after: StudyInfo) -> bool:
    """Whether their days say that `after` came first."""
    return before.day is not None and after.day is not None and after.day < before.day


def _worst(points: list[Point]) -> Point:
    return max(points, key=lambda point: (point.level, point.score))


def _agreed_part(first: float, second: float) -> float:
    """As much of a change as two measures of it both show."""
    return min(first, second, key=abs) if first * second > 0 else 0.0


def _direction(difference: float, margin: float) -> Direction:
    if abs(difference) <= margin:
        return Direction.UNCLEAR
    return Direction.WORSE if difference > 0 else Direction.BETTER
