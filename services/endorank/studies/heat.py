"""A heat map as a picture: which parts of a frame raised its score."""

import cv2
import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels
from endorank.scoring.scores import Heat

SMOOTHING = 0.7  # in cells of the map, since a single cell is noisy
OPACITY = 0.45
BLACK = 20  # darker pixels are the border, or were blanked


def heat_over(frame: Pixels, heat: Heat) -> NDArray[np.float32]:
    """The heat at each of a frame's pixels, from 0 at the coldest to 1 at the hottest. Black ones have none."""
    height, width, _ = frame.shape
    smooth = cv2.GaussianBlur(heat, (0, 0), SMOOTHING)
    enlarged = cv2.resize(smooth, (width, height), interpolation=cv2.INTER_CUBIC)
    is_lit = frame.max(axis=2) > BLACK
    over_frame = np.zeros((height, width), np.float32)
    cv2.normalize(enlarged, over_frame, 0, 1, cv2.NORM_MINMAX, mask=is_lit.astype(np.uint8))
    return over_frame


def heat_png(frame: Pixels, heat: Heat) -> bytes:
    """The frame in grey under the heat's colours, from blue to red. The mucosa's own red would pass for heat."""
    levels = np.rint(255 * heat_over(frame, heat).clip(0, 1)).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)
    grey = cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2BGR)
    picture = cv2.addWeighted(colours, OPACITY, grey, 1 - OPACITY, 0)
    picture[frame.max(axis=2) <= BLACK] = 0
    return cv2.imencode(".png", picture)[1].tobytes()
