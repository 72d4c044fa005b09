"""What a live study did not see: frames that its sender dropped, and time in which the source was lost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from endorank.frames.capture import Segment
from endorank.studies.clock import MAX_FPS, USUAL_STEP_SECONDS, elapsed
from endorank.studies.messages import FrameResult

MAX_SEEN_SECONDS = 1.0  # that one frame can stand for, however slow its source
MIN_PAUSE_SECONDS = 0.5  # of unseen time; from here on it is a gap in the curve


def unseen_seconds(rows: Sequence[FrameResult]) -> dict[int, float]:
    """From the index of each frame that follows unseen time to how long that was. The rows are in capture order.

    A frame stands for a fifth of a second, as in a recording that is sampled, or for a slower source's step.
    So a source of 25 frames a second loses no time until more than four frames in a row are dropped.
    """
    if not any(row.dropped_before or row.source_was_lost for row in rows):
        return {}
    video, steps = _steps(rows)
    if not len(steps):
        return {}
    source_step = np.median(steps / np.diff([row.index for row in video]))
    seen = np.clip(source_step, USUAL_STEP_SECONDS, MAX_SEEN_SECONDS)
    first = video[0]  # its sender may have dropped the beginning
    lead_in = min(first.dropped_before * source_step, first.time_seconds or 0) + source_step
    unseen = np.round([lead_in, *steps] - seen, 3).tolist()
    return {
        row.index: seconds
        for row, seconds in zip(video, unseen, strict=True)
        if seconds > 0 and (row.dropped_before or row.source_was_lost)
    }


def follows_a_pause(row: FrameResult) -> bool:
    """Whether so long went unseen before a frame that nothing may be drawn or inferred across that time."""
    return row.unseen_seconds >= MIN_PAUSE_SECONDS


def unseen_after_segments(rows: Sequence[FrameResult]) -> dict[Segment | None, float]:
    """The seconds of the pauses in which each segment ends.

    A pause belongs to the frame after it. The scope may have spent it in the segment before, so it counts there too.
    """
    seconds: dict[Segment | None, float] = defaultdict(float)
    video = (row for row in rows if row.time_seconds is not None)
    for before, after in pairwise(video):
        if follows_a_pause(after) and before.segment is not after.segment:
            seconds[before.segment] += after.unseen_seconds
    return seconds


def unseen_frames(rows: Sequence[FrameResult], unseen_after: float) -> float:
    """How many frames the unseen time among the rows and after them would have held, at the pace of the rest."""
    unseen = sum(row.unseen_seconds for row in rows) + unseen_after
    return unseen and unseen / _pace(rows)


def unseen_times(rows: Sequence[FrameResult], reach_seconds: float) -> Iterator[float]:
    """The times at which those frames would have come, in the pauses, as far as they are near a real frame."""
    if not any(map(follows_a_pause, rows)):
        return
    pace = _pace(rows)
    for row, seconds in zip(rows, elapsed([row.time_seconds for row in rows]), strict=True):
        if seconds is not None and follows_a_pause(row):
            offsets = np.arange(0, min(row.unseen_seconds / 2, reach_seconds), pace)
            yield from (seconds - row.unseen_seconds + offsets).tolist()
            yield from (seconds - pace - offsets).tolist()


def _pace(rows: Sequence[FrameResult]) -> float:
    """The seconds that a frame stands for, on average."""
    video, steps = _steps(rows)
    if not len(steps):
        return USUAL_STEP_SECONDS
    seen = steps - [row.unseen_seconds for row in video[1:]]
    return max(float(seen.clip(0, MAX_SEEN_SECONDS).mean()), 1 / MAX_FPS)


def _steps(rows: Sequence[FrameResult]) -> tuple[list[FrameResult], np.ndarray]:
    """The frames of video, and the seconds from each to the next."""
    times = elapsed([row.time_seconds for row in rows])
    video = [row for row, seconds in zip(rows, times, strict=True) if seconds is not None]
    return video, np.diff([seconds for seconds in times if seconds is not None])
