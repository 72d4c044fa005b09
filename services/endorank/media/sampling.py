"""Pictures with their place in a file, and the choice of a few each second."""

import math
from dataclasses import dataclass

from endorank.frames.decoding import Pixels

_ROUNDING_SECONDS = 0.001  # containers round times to the millisecond


@dataclass(frozen=True, eq=False)
class Picture:
    """A decoded picture, not yet cleaned."""

    pixels: Pixels
    number: int = 1  # in its file, counted from 1 as DICOM does
    seconds: float | None = None  # from the start of its video


class Sampler:
    """Takes the first frame of each period, so that no frame is repeated or moved."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._last_period = -1

    def takes(self, seconds: float) -> bool:
        period = math.floor((seconds + _ROUNDING_SECONDS) * self._fps)
        is_new = period > self._last_period
        self._last_period = period
        return is_new
