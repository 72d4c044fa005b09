"""From frames' noisy scores to a line, and to what each frame says about the worst of the disease."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np

from endorank.studies.clock import elapsed
from endorank.studies.messages import FrameResult

WINDOW_SECONDS = 2.0
NEARBY_SECONDS = 10.0  # on either side of a frame
MIN_NEIGHBOURS = 2  # on either side of a window, however far away they are


class Point(NamedTuple):
    """An assessable frame, as the curve sees it."""

    row: FrameResult
    seconds: float | None  # on the study's clock; a still has none
    smoothed: float  # the curve's line at this frame
    severity: float  # what the frame counts for: the highest of these is the study's worst score

    @property
    def score(self) -> float:
        return _score(self.row)


def smooth(rows: Sequence[FrameResult]) -> list[Point]:
    """A point for each assessable row. The rows are in capture order."""
    video = []
    stills = []
    for row, seconds in zip(rows, elapsed([row.time_seconds for row in rows]), strict=True):
        if seconds is None:
            stills.append(row)
        else:
            video.append((seconds, row))
    video.sort(key=lambda timed: timed[0])
    return [*_video_points(video), *_still_points(stills)]


def _still_points(rows: list[FrameResult]) -> Iterator[Point]:
    """Points for stills. The line is a median of three, but each counts alone, since a doctor chose it."""
    for assessable, group in groupby(rows, lambda row: row.assessable):
        if not assessable:
            continue
        run = list(group)
        for at, row in enumerate(run):
            has_two_neighbours = 0 < at < len(run) - 1
            around = run[at - 1 : at + 2] if has_two_neighbours else [row]
            yield Point(row, None, smoothed=median(map(_score, around)), severity=_score(row))


def _video_points(video: list[tuple[float, FrameResult]]) -> Iterator[Point]:
    """Points for timed frames. Each counts by the rolling median, since a raw maximum grows with length.

    Where less than half of the window is assessable, a median may be one misleading glimpse. But a bleeding
    colon is patchy too. So such a frame counts as far as another moment nearby bears it out.
    """
    all_times = [seconds for seconds, _ in video]
    times = [seconds for seconds, row in video if row.assessable]
    rows = [row for _, row in video if row.assessable]
    medians = np.fromiter(_rolling_medians(times, [_score(row) for row in rows]), float)
    for row, seconds, smoothed in zip(rows, times, medians.tolist(), strict=True):
        severity = smoothed
        is_patchy = 2 * len(_window(times, seconds)) < len(_window(all_times, seconds))
        if is_patchy:
            others = medians[_other_moments(times, seconds)]
            if len(others):
                severity = min(smoothed, float(others.max()))
        yield Point(row, seconds, smoothed, severity)


def _rolling_medians(times: list[float], scores: list[float]) -> Iterator[float]:
    """For each of the sorted times, the median score in the window around it."""
    held: list[float] = []  # the window's scores, sorted
    previous = range(0)
    for seconds in times:
        window = _window(times, seconds)
        for entering in range(previous.stop, window.stop):
            insort(held, scores[entering])
        for leaving in range(previous.start, window.start):
            del held[bisect_left(held, scores[leaving])]
        previous = window
        lower_middle = held[(len(held) - 1) // 2]
        upper_middle = held[len(held) // 2]
        yield (lower_middle + upper_middle) / 2


def _window(times: list[float], middle: float, seconds: float = WINDOW_SECONDS) -> range:
    """The positions of the sorted times that lie in a window."""
    return range(bisect_left(times, middle - seconds / 2), bisect_right(times, middle + seconds / 2))


def _other_moments(times: list[float], middle: float) -> np.ndarray:
    """The positions outside a frame's window: all that are nearby, and at least a few on either side."""
    own = _window(times, middle)
    nearby = _window(times, middle, 2 * NEARBY_SECONDS)
    first = max(min(nearby.start, own.start - MIN_NEIGHBOURS), 0)
    stop = min(max(nearby.stop, own.stop + MIN_NEIGHBOURS), len(times))
    return np.concatenate([np.arange(first, own.start), np.arange(own.stop, stop)])


def _score(row: FrameResult) -> float:
    return row.score or 0.0
