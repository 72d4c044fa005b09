"""Find the endoscope's field of view among the margins, text and insets around it."""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels

CONTRAST = 20  # grey levels between the margin and anything lit
TEXT_LINE = np.ones((21, 21), np.uint8)  # thinner things are writing, in pictures up to 512 pixels
MIN_SHARE = 0.03  # of the picture; a smaller patch is a logo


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
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])[::4].astype(np.int16)
    colour = np.median(border, axis=0)
    flat = (np.abs(border - colour).max(axis=1) <= CONTRAST // 2).mean() > 0.7
    reddish = colour[0] > colour[1:].max() + 4
    # Glare in the middle too means that the whole picture is blown out, not that it has a white margin.
    middle = pixels[len(pixels) // 3 : -len(pixels) // 3 : 4, ::4]
    blown_out = colour.min() > 200 and middle.size and (middle.min(axis=2) > 200).mean() > 0.8
    return colour if flat and not reddish and not blown_out and colour.max() > CONTRAST // 2 else np.zeros(3)
