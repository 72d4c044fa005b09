"""Cut the field of view out of a picture, at the size of a frame."""

import math

import cv2
import numpy as np

from endorank.frames.arrays import coarse_copy
from endorank.frames.decoding import Pixels
from endorank.frames.field import field_of_view

MAX_SIDE = 512


def cropped(pixels: Pixels, *, quickly: bool = False) -> Pixels:
    """A picture's field of view, shrunk to the size of a frame. Its overlays are still there."""
    if max(pixels.shape) > MAX_SIDE:
        pixels = shrunk(_rough_crop(pixels), quickly=quickly)
    return _crop_until_stable(pixels)


def shrunk(pixels: Pixels, *, quickly: bool = False) -> Pixels:
    """A picture with no side above MAX_SIDE.

    Averaging areas is slow unless the factor is whole, so `quickly` interpolates to such a size first.
    """
    height, width, _ = pixels.shape
    scale = MAX_SIDE / max(height, width)
    if scale >= 1:
        return pixels
    new_width = max(round(width * scale), 1)
    new_height = max(round(height * scale), 1)
    if quickly:
        factor = int(1 / scale)
        pixels = np.asarray(cv2.resize(pixels, (factor * new_width, factor * new_height)))
    return np.asarray(cv2.resize(pixels, (new_width, new_height), interpolation=cv2.INTER_AREA))


def _rough_crop(pixels: Pixels) -> Pixels:
    """Locate the field on a small copy, where text is thin, and cut it out at full resolution."""
    step = math.ceil(max(pixels.shape) / MAX_SIDE)
    field = field_of_view(coarse_copy(pixels, step))
    if field is None:
        return np.zeros_like(pixels)
    return _keep(pixels, field, step)


def _crop_until_stable(pixels: Pixels) -> Pixels:
    """Crop until that changes nothing, so that cleaning a frame again gives the same frame.

    A crop can only remove light, so this ends, and as a rule at once.
    """
    while True:
        smaller = _crop(pixels)
        if np.array_equal(smaller, pixels):
            return pixels
        pixels = smaller


def _crop(pixels: Pixels) -> Pixels:
    field = field_of_view(pixels)
    if field is None:
        return np.zeros_like(pixels)
    return _keep(pixels, field, step=1)


def _keep(pixels: Pixels, field: Pixels, step: int) -> Pixels:
    """Cut out the field's bounding box and blank the rest of it. `field` is `step` times coarser."""
    x, y, width, height = cv2.boundingRect(field)
    box = pixels[y * step : (y + height) * step, x * step : (x + width) * step]
    box_height, box_width = box.shape[:2]
    field_in_box = field[y : y + height, x : x + width]
    inside = cv2.resize(field_in_box, (box_width, box_height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(cv2.bitwise_and(box, box, mask=inside))
