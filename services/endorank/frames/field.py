"""Find the endoscope's field of view among the margins, text and insets around it."""

import cv2
import numpy as np

from endorank.frames.arrays import median
from endorank.frames.decoding import Pixels

CONTRAST = 20  # grey levels between the margin and anything lit
TEXT_LINE = np.ones((21, 21), np.uint8)  # thinner things are writing, in pictures up to 512 pixels
MIN_SHARE = 0.03  # of the picture; a smaller patch is a logo
FLAT_TOLERANCE = CONTRAST // 2  # grey levels within which a margin has one colour
MIN_FLAT_SHARE = 0.7  # of the border
MIN_REDNESS = 4  # grey levels by which tissue's red exceeds its other colours
WHITE = 200  # the grey level above which a margin could be glare
MIN_BLOWN_OUT_SHARE = 0.8  # of the middle
SAMPLE_STEP = 4  # every fourth pixel is enough to judge a margin


def field_of_view(pixels: Pixels) -> Pixels | None:
    """The convex hull of the largest lit region, as a [height, width] mask of 0 and 255."""
    margin = _margin_colour(pixels)
    lit = cv2.bitwise_not(cv2.inRange(pixels, margin - CONTRAST, margin + CONTRAST))
    lit = cv2.morphologyEx(lit, cv2.MORPH_OPEN, TEXT_LINE, borderType=cv2.BORDER_CONSTANT, borderValue=0)
    regions, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(regions, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < MIN_SHARE * lit.size:
        return None
    field = np.zeros(lit.shape, np.uint8)
    cv2.fillConvexPoly(field, cv2.convexHull(largest), 255)
    return field


def _margin_colour(pixels: Pixels) -> np.ndarray:
    """Black, unless most of the border has one flat colour that cannot be tissue or glare."""
    sides = [pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]
    border = np.concatenate(sides)[::SAMPLE_STEP]
    colour = median(border)
    red, green, blue = colour
    is_black = max(red, green, blue) <= FLAT_TOLERANCE
    is_tissue = red > max(green, blue) + MIN_REDNESS
    if is_black or is_tissue:
        return np.zeros(3)
    is_flat = (np.abs(border - colour).max(axis=1) <= FLAT_TOLERANCE).mean() > MIN_FLAT_SHARE
    is_glare = colour.min() > WHITE and _is_blown_out(pixels)
    if is_flat and not is_glare:
        return colour
    return np.zeros(3)


def _is_blown_out(pixels: Pixels) -> bool:
    """Whether the middle third is white too, which it is not in a picture with a white margin."""
    height = len(pixels)
    middle = pixels[height // 3 : 2 * height // 3 : SAMPLE_STEP, ::SAMPLE_STEP]
    return middle.size > 0 and (middle.min(axis=2) > WHITE).mean() > MIN_BLOWN_OUT_SHARE
