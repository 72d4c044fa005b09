"""Steps of cleaning for which NumPy's usual way is several times slower."""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels


def coarse_copy(pixels: Pixels, step: int) -> Pixels:
    """Every `step`th row and column."""
    return np.asarray(cv2.merge([pixels[::step, ::step, channel] for channel in range(3)]))


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """As `np.median`, for a few hundred integers."""
    ordered = np.sort(values.astype(np.int16), axis)
    count = values.shape[axis]
    lower = ordered.take((count - 1) // 2, axis)
    upper = ordered.take(count // 2, axis)
    return (lower + upper) / 2


def share(where: np.ndarray, of: np.ndarray) -> float:
    """The share of the mask `of` that `where` covers. Of an empty mask it is 0."""
    return int(np.count_nonzero(where & of)) / max(int(np.count_nonzero(of)), 1)
