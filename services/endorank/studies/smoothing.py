"""From frames' noisy scores to a line, and to what each frame says about the worst of the disease."""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np

from endorank.studies.clock import elapsed
from endorank.studies.messages import Evidence, FrameResult
from endorank.studies.unseen import unseen_times

LINE_SECONDS = 2.0  # the line is the median over this long
SUSTAINED_SECONDS = 3.0  # about the shortest look that a doctor takes at a lesion
MAX_SHARE_BELOW = 0.25  # of the assessable frames of that time, if a score is to count as sustained
PATCHES_SECONDS = 2.0  # from the first to the last patch of a view that is broken by gaps
RECURRING_SECONDS = 8.0  # a score also counts if half of this time reaches it
RECURRING_FRAMES = 7  # at least, in that time
LONG_SECONDS = (30.0, 10.0)  # longer looks, whose medians are surer
SCATTER_GRADES = 0.5  # views of the same disease often differ by this much
GLIMPSE_SECONDS = 1.0  # a view that is shorter, amid frames that are not assessable, needs another's support
NEARBY_SECONDS = 10.0  # on either side of a frame
MIN_NEIGHBOURS = 2  # on either side of a window, however far away they are


class Point(NamedTuple):
    """An assessable frame, as the curve sees it."""

    row: FrameResult
    seconds: float | None  # on the study's clock; a still has none
    smoothed: float  # the curve's line at this frame
    sustained: float  # its score, as far as the seconds around it bear it out; this ranks the worst frames
    severity: float  # what the frame counts for: the highest of these is the study's worst score
    evidence: Evidence

    @property
    def score(self) -> float:
        return _score(self.row)


def smooth(rows: Sequence[FrameResult], grade_cuts: Sequence[float]) -> list[Point]:
    """A point for each assessable row. The rows are in capture order."""
    video = []
    stills = []
    for row, seconds in zip(rows, elapsed([row.time_seconds for row in rows]), strict=True):
        if seconds is None:
            stills.append(row)
        else:
            video.append((seconds, row))
    video.sort(key=lambda timed: timed[0])
    grade_width = min(np.diff(grade_cuts).tolist(), default=0.0)
    unseen = list(unseen_times(rows, SUSTAINED_SECONDS))
    return [*_video_points(video, unseen, SCATTER_GRADES * grade_width), *_still_points(stills)]


def views_of(points: Sequence[Point]) -> list[Point]:
    """The points, with one in place of each freeze: its median frame, which counts alone as a still does."""
    views = []
    freezes = defaultdict(list)
    for point in points:
        if point.row.freeze_start is None:
            views.append(point)
        else:
            freezes[point.row.freeze_start].append(point)
    for frozen in freezes.values():
        middle = sorted(frozen, key=lambda point: point.score)[len(frozen) // 2]
        views.append(middle._replace(sustained=middle.score, severity=middle.score, evidence=Evidence.FREEZE))
    return views


def worst_view(views: Sequence[Point]) -> Point:
    """The view that gives the worst score."""
    return max(views, key=lambda view: (view.severity, view.sustained, view.score))


def _still_points(rows: list[FrameResult]) -> Iterator[Point]:
    """Points for stills. The line is a median of three, but each counts alone, since a doctor chose it."""
    for assessable, group in groupby(rows, lambda row: row.assessable):
        if not assessable:
            continue
        run = list(group)
        for at, row in enumerate(run):
            has_two_neighbours = 0 < at < len(run) - 1
            around = run[at - 1 : at + 2] if has_two_neighbours else [row]
            yield Point(row, None, median(map(_score, around)), _score(row), _score(row), Evidence.STILL)


def _video_points(
    video: list[tuple[float, FrameResult]], unseen: list[float], scatter: float
) -> Iterator[Point]:
    """Points for timed frames. A raw maximum grows with length, so each counts only as far as it is borne out.

    Each of the `unseen` times counts as a frame that is not assessable.
    """
    all_times = sorted([seconds for seconds, _ in video] + unseen)
    times = [seconds for seconds, row in video if row.assessable]
    rows = [row for _, row in video if row.assessable]
    if not rows:
        return
    scores = [_score(row) for row in rows]
    line = _rolling(_middle, times, scores, LINE_SECONDS)
    sustained = _sustained(times, scores, all_times)
    worst = _worst_level(times, scores, sustained, scatter)
    for row, seconds, smoothed, held in zip(rows, times, line, sustained.tolist(), strict=True):
        yield Point(row, seconds, smoothed, held, min(held, worst), Evidence.VIDEO)


def _sustained(times: list[float], scores: list[float], all_times: list[float]) -> np.ndarray:
    """Each score, lowered to what most assessable frames of the seconds around it reach.

    A mere glimpse may mislead, and counts as far as another moment nearby bears it out.
    """
    held = np.minimum(scores, _rolling(_most_reach, times, scores, SUSTAINED_SECONDS))
    sustained = held.copy()
    for at, seconds in enumerate(times):
        if _is_glimpse(times, all_times, seconds):
            others = held[_other_moments(times, seconds)]
            if len(others):
                sustained[at] = min(held[at], others.max())
    for patches in _around_gaps(times, all_times):
        its_scores = scores[patches]
        level = _most_reach(sorted(its_scores))
        sustained[patches] = np.maximum(sustained[patches], np.minimum(its_scores, level))
    return np.maximum(sustained, _recurring(times, scores))


def _recurring(times: list[float], scores: list[float]) -> np.ndarray:
    """Each score, lowered to the median of a longer look. Where that look is too thin, it is minus infinity.

    A scope that swings between ulcers and spared mucosa may never stay on the ulcers for long.
    """
    medians = _rolling(_middle, times, scores, RECURRING_SECONDS)
    looks = (_window(times, middle, RECURRING_SECONDS) for middle in times)
    is_full = [
        len(look) >= RECURRING_FRAMES and _span(times, look) >= RECURRING_SECONDS / 2 for look in looks
    ]
    return np.where(is_full, np.minimum(scores, medians), -np.inf)


def _around_gaps(times: list[float], all_times: list[float]) -> Iterator[slice]:
    """The positions in each window whose middle is not assessable, but whose patches are spread over it.

    A bleeding colon is seen in patches, and the middle of a short lesion may be hidden.
    """
    for middle in sorted(set(all_times).difference(times)):
        seen = _window(times, middle, SUSTAINED_SECONDS)
        if _span(times, seen) >= PATCHES_SECONDS:
            yield slice(seen.start, seen.stop)


def _worst_level(times: list[float], scores: list[float], sustained: np.ndarray, scatter: float) -> float:
    """A video's worst score: that of the longest look that comes within `scatter` of the highest peak.

    Among minutes of even disease, some seconds always score high by chance. A lesion stands out by more.
    """
    peak = float(sustained.max())
    for seconds in LONG_SECONDS:
        medians = _rolling(_middle, times, scores, seconds)
        level = float(np.minimum(sustained, medians).max())
        if level >= peak - scatter:
            return level
    return peak


def _rolling(
    statistic: Callable[[list[float]], float], times: list[float], scores: list[float], seconds: float
) -> list[float]:
    """For each of the sorted times, a statistic of the sorted scores in the window around it."""
    values = []
    held: list[float] = []  # the window's scores, sorted
    previous = range(0)
    for middle in times:
        window = _window(times, middle, seconds)
        for entering in range(previous.stop, window.stop):
            insort(held, scores[entering])
        for leaving in range(previous.start, window.start):
            del held[bisect_left(held, scores[leaving])]
        previous = window
        values.append(statistic(held))
    return values


def _middle(ordered: list[float]) -> float:
    """The median of scores that are sorted already."""
    return (ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def _most_reach(ordered: list[float]) -> float:
    """The highest of sorted scores that all but a few of them reach."""
    return ordered[int(MAX_SHARE_BELOW * len(ordered))]


def _is_glimpse(times: list[float], all_times: list[float], middle: float) -> bool:
    """Whether the assessable frames around a moment are a brief minority."""
    seen = _window(times, middle, SUSTAINED_SECONDS)
    is_minority = 2 * len(seen) < len(_window(all_times, middle, SUSTAINED_SECONDS))
    return is_minority and _span(times, seen) < GLIMPSE_SECONDS


def _span(times: list[float], window: range) -> float:
    """The seconds from a window's first frame to its last, to the millisecond."""
    return round(times[window[-1]] - times[window[0]], 3) if window else 0.0


def _window(times: list[float], middle: float, seconds: float) -> range:
    """The positions of the sorted times that lie in a window."""
    return range(bisect_left(times, middle - seconds / 2), bisect_right(times, middle + seconds / 2))


def _other_moments(times: list[float], middle: float) -> np.ndarray:
    """The positions outside a frame's window: all that are nearby, and at least a few on either side."""
    own = _window(times, middle, SUSTAINED_SECONDS)
    nearby = _window(times, middle, 2 * NEARBY_SECONDS)
    first = max(min(nearby.start, own.start - MIN_NEIGHBOURS), 0)
    stop = min(max(nearby.stop, own.stop + MIN_NEIGHBOURS), len(times))
    return np.concatenate([np.arange(first, own.start), np.arange(own.stop, stop)])


def _score(row: FrameResult) -> float:
    return row.score or 0.0
