"""Find where a doctor froze the picture of a video."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from endorank.frames.decoding import Pixels
from endorank.studies.clock import elapsed
from endorank.studies.messages import FrameResult
from endorank.studies.unseen import follows_a_pause

SKETCH_SIDE = 8
# Two sketches differ by a mean of grey levels. Compression changes a frozen picture by up to 1.4 at a key frame,
# and by about 0.1 in between. The steadiest second of a real colonoscopy changes by 2.9.
MAX_DIFFERENCE = 2.0
MAX_DIFFERENCE_AT_REST = 0.15  # a drift of two pixels a second exceeds it
REST_SECONDS = 0.375  # short enough to fit between key frames
REST_TRIES = 3  # frames, since noise can move a frame's crop by a pixel
MIN_FREEZE_SECONDS = 1.0  # a recorder that drops frames repeats a picture for less
_RIM_SHARE = 1 / 6  # of each side, where the border and a running clock lie


def sketch_of(pixels: Pixels) -> bytes:
    """The middle of a frame as a few grey levels, in which noise and compression average out."""
    height, width, _ = pixels.shape
    top = int(height * _RIM_SHARE)
    left = int(width * _RIM_SHARE)
    middle = cv2.cvtColor(pixels[top : height - top, left : width - left], cv2.COLOR_RGB2GRAY)
    return cv2.resize(middle, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA).tobytes()


def freeze_starts(rows: Sequence[FrameResult]) -> dict[int, int]:
    """From the index of each frame in a freeze to that of the freeze's first. The rows are in capture order.

    A freeze shows one picture until the view jumps to where the scope has moved meanwhile. So it is sought
    back from each jump. It must also come to rest, which a steady hand never does.
    """
    times = elapsed([row.time_seconds for row in rows])
    video = [row for row, seconds in zip(rows, times, strict=True) if seconds is not None]
    video_times = [seconds for seconds in times if seconds is not None]
    starts: dict[int, int] = {}
    for shot in _shots(video):
        first = last = shot[-1]
        while first > shot.start and _same_picture(video[first - 1], video[last]):
            first -= 1
        frozen = video[first : last + 1]
        if _is_freeze(frozen, video_times[first : last + 1]):
            starts.update((row.index, frozen[0].index) for row in frozen)
    return starts


def _shots(video: list[FrameResult]) -> Iterator[range]:
    """The positions of each run of two frames or more in which the picture does not jump."""
    start = 0
    for stop in range(1, len(video) + 1):
        if (
            stop == len(video)
            or follows_a_pause(video[stop])
            or not _same_picture(video[stop - 1], video[stop])
        ):
            if stop - start > 1:
                yield range(start, stop)
            start = stop


def _is_freeze(rows: list[FrameResult], times: list[float]) -> bool:
    """Whether frames of much the same picture last long enough, and somewhere do not move at all."""
    if round(times[-1] - times[0], 3) < MIN_FREEZE_SECONDS:
        return False
    if 2 * sum(row.assessable for row in rows) < len(rows):  # a dark view does not change either
        return False
    for row, seconds in zip(rows, times, strict=True):
        first_later = bisect_left(times, seconds + REST_SECONDS)
        later_rows = rows[first_later : first_later + REST_TRIES]
        if any(_difference(row, later) <= MAX_DIFFERENCE_AT_REST for later in later_rows):
            return True
    return False


def _same_picture(first: FrameResult, second: FrameResult) -> bool:
    return _difference(first, second) <= MAX_DIFFERENCE


def _difference(first: FrameResult, second: FrameResult) -> float:
    """The mean difference of two frames' sketches. Release 0.1.0 stored none, so there only equal keys tell."""
    if first.sketch is None or second.sketch is None:
        return 0.0 if first.key and first.key == second.key else math.inf
    levels = [np.frombuffer(sketch, np.uint8) for sketch in (first.sketch, second.sketch)]
    return cv2.norm(levels[0], levels[1], cv2.NORM_L1) / SKETCH_SIDE**2
