"""Pictures with their place in a file, and the choice of a few each second."""

import math
from dataclasses import dataclass

from endorank.frames.decoding import Pixels


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Pixels
    number: int = 1  # in its file, counted from 1 as DICOM does
    seconds: float | None = None  # from the start of its video


class Sampler:
    """Takes the first frame of each period, so that no frame is repeated or moved."""

    def __init__(self, fps: float) -> None:
        self._fps, self._period = fps, -1

    def takes(self, seconds: float) -> bool:
        # Containers round times to the millisecond.
        before, self._period = self._period, math.floor((seconds + 0.001) * self._fps)
        return self._period > before
