"""The curve's line while a study is still arriving."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from statistics import median

from endorank.studies.clock import MAX_FPS, MAX_JITTER_SECONDS
from endorank.studies.messages import FrameResult
from endorank.studies.smoothing import LINE_SECONDS

_REACH_SECONDS = LINE_SECONDS / 2
_REACH_FRAMES = round(_REACH_SECONDS * MAX_FPS)


class LiveLine:
    """Gives each result the value that the line would have there, if the study ended with that frame.

    It keeps only the last second's rows, so a frame costs the same however long the study is.
    """

    def __init__(self, stored_rows_at: Callable[[Iterable[int]], Mapping[int, FrameResult]]) -> None:
        self._stored_rows_at = stored_rows_at
        self._recent: deque[FrameResult] = deque(maxlen=_REACH_FRAMES + 1)
        self._next_index = 0

    def extend(self, row: FrameResult) -> FrameResult:
        """The row with its `smoothed`. Call it for one row at a time, in the order of the stream."""
        is_next = row.index - row.dropped_before == self._next_index
        if not is_next:  # the stream was resumed, or its frames are out of order
            earlier = range(max(row.index - _REACH_FRAMES, 0), row.index)
            self._recent.clear()
            self._recent.extend(self._stored_rows_at(earlier).values())
        self._recent.append(row)
        self._next_index = row.index + 1
        return replace(row, smoothed=self._value_at(row)) if row.assessable else row

    def _value_at(self, row: FrameResult) -> float | None:
        window = self._window(row)
        is_video = len({one.time_seconds for one in window}) > 1  # stills may all be stamped alike
        if not is_video:
            return row.score
        return median(one.score or 0.0 for one in window if one.assessable)

    def _window(self, row: FrameResult) -> list[FrameResult]:
        """The timed rows of the second that ends with this one, as far back as its clip goes."""
        if row.time_seconds is None:
            return []
        window = []
        later = row.time_seconds
        for one in reversed(self._recent):
            if one.time_seconds is None:
                continue
            is_of_earlier_clip = one.time_seconds > later + MAX_JITTER_SECONDS
            if is_of_earlier_clip or one.time_seconds < row.time_seconds - _REACH_SECONDS:
                break
            window.append(one)
            later = one.time_seconds
        return window
