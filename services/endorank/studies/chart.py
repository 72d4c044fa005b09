"""Where a curve's frames, gaps and stretches lie on a chart. The picture and the pages draw them alike."""

from collections.abc import Callable, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from endorank.studies.clock import elapsed
from endorank.studies.messages import FrameResult
from endorank.studies.smoothing import LINE_SECONDS
from endorank.studies.unseen import follows_a_pause


class Stretch(NamedTuple):
    """A part of the horizontal axis, and what to call it."""

    start: float
    end: float
    name: str


class Chart:
    """A curve's frames from left to right.

    Their positions are seconds if every frame has a time, and otherwise their indices.
    """

    def __init__(self, frames: Sequence[FrameResult]) -> None:
        times = elapsed([frame.time_seconds for frame in frames])
        self.seconds = {
            frame.index: time for frame, time in zip(frames, times, strict=True) if time is not None
        }
        self.is_timed = bool(frames) and len(self.seconds) == len(frames)
        self.place = self.seconds if self.is_timed else {frame.index: frame.index for frame in frames}
        self.frames = sorted(frames, key=lambda frame: self.place[frame.index])
        self.x = [self.place[frame.index] for frame in self.frames]

    def breaks(self) -> list[int]:
        """The positions of the frames to which no line leads: after a pause, between clips, or beside a still."""
        times = [self.seconds.get(frame.index) for frame in self.frames]
        steps = [later - earlier for earlier, later in pairwise(sorted(self.seconds.values()))]
        longest_step = max(LINE_SECONDS, 2 * median(steps or [0]))

        def is_break(at: int) -> bool:
            earlier, later = times[at - 1 : at + 1]
            if earlier is None or later is None:
                return earlier != later
            return later - earlier > longest_step or follows_a_pause(self.frames[at])

        return list(filter(is_break, range(1, len(times))))

    def stretches(self, name_of: Callable[[FrameResult], str | None]) -> list[Stretch]:
        """Each run of frames that have the same name. It reaches halfway to its neighbours."""
        midpoints = [(left + right) / 2 for left, right in pairwise(self.x)]
        edges = [*self.x[:1], *midpoints, *self.x[-1:]]  # frame i lies between edges i and i + 1
        found = []
        first = 0
        for name, run in groupby(self.frames, name_of):
            stop = first + len(list(run))
            if name:
                found.append(Stretch(edges[first], edges[stop], name))
            first = stop
        return found

    def segments(self) -> list[Stretch]:
        return self.stretches(lambda frame: frame.segment and frame.segment.capitalize())
