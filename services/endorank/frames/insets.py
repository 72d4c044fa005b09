"""Find the panels that a device draws over its picture: scope-position insets and banners.

A panel is an upright rectangle of an even colour that tissue does not have: green, blue or grey. Dye and
narrow-band light give such colours too, but no straight sides. Levels run from 0 to 255.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from endorank.frames.arrays import coarse_copy
from endorank.frames.boxes import Box
from endorank.frames.decoding import Pixels

STEP = 2  # panels are looked for in every second row and column

# Colours
MIN_COLDNESS = 50  # by which green or blue exceeds red
MAX_GREY_CHROMA = 8
GREY_LEVELS = 40, 235  # between a margin and glare
COLOUR_TOLERANCE = 20
MIN_ONE_COLOUR_SHARE = 0.3  # of the box, of which the field's edge may cut off half

# Shapes, in the coarse copy
NEIGHBOURS = np.ones((3, 3), np.uint8)
MIN_WIDTH = 16
MIN_HEIGHT = 4
MAX_SHARE = 0.3  # of the frame; more is the view itself
SIDE_DEPTH = 2  # compression makes a side this ragged
MIN_STRAIGHT_SHARE = 0.85  # of a side
RIM = 3  # compression smears the colour, and smoothing blunts the corners


def find_insets(pixels: Pixels) -> list[Box]:
    """The panels in a cropped frame."""
    coarse = coarse_copy(pixels, STEP)
    panels = []
    for mask in _panel_colours(coarse):
        for box in _regions(mask):
            if _has_square_corner(mask, box) and _has_one_colour(coarse[box.slices], mask[box.slices]):
                panels.append(box.grown(RIM, RIM).scaled(STEP))
    return panels


def _panel_colours(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """A mask of what is green or blue, and then one of what is grey. Writing and specks are smoothed away."""
    red, green, blue = cv2.split(pixels)
    brightest = cv2.max(red, cv2.max(green, blue))
    darkest = cv2.min(red, cv2.min(green, blue))
    is_cold = brightest - red >= MIN_COLDNESS
    is_grey = (brightest - darkest <= MAX_GREY_CHROMA) & (cv2.inRange(brightest, *GREY_LEVELS) > 0)
    for is_coloured in (is_cold, is_grey):
        filled = cv2.morphologyEx(is_coloured.astype(np.uint8), cv2.MORPH_CLOSE, NEIGHBOURS)
        yield cv2.morphologyEx(filled, cv2.MORPH_OPEN, NEIGHBOURS)


def _regions(mask: np.ndarray) -> Iterator[Box]:
    """The box of each of a mask's regions that has the size of a panel."""
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        x, y, width, height = cv2.boundingRect(outline)
        if width >= MIN_WIDTH and height >= MIN_HEIGHT and width * height <= MAX_SHARE * mask.size:
            yield Box(x, y, x + width, y + height)


def _has_square_corner(mask: np.ndarray, box: Box) -> bool:
    """Whether a region has a level side inside the frame, and an upright one. The crop may have cut the others."""
    region = mask[box.slices]
    has_top = box.top > 0 and _is_straight(region[:SIDE_DEPTH])
    has_bottom = box.bottom < len(mask) and _is_straight(region[-SIDE_DEPTH:])
    has_left = _is_straight(region.T[:SIDE_DEPTH])
    has_right = _is_straight(region.T[-SIDE_DEPTH:])
    return (has_top or has_bottom) and (has_left or has_right)


def _is_straight(side: np.ndarray) -> bool:
    """Whether a region runs along nearly all of a side of its box, which is [depth, length]."""
    return bool(side.any(axis=0).mean() >= MIN_STRAIGHT_SHARE)


def _has_one_colour(pixels: np.ndarray, region: np.ndarray) -> bool:
    usual = np.median(pixels[region > 0], axis=0).round()
    is_usual = cv2.inRange(pixels, usual - COLOUR_TOLERANCE, usual + COLOUR_TOLERANCE) > 0
    return bool(is_usual.mean() >= MIN_ONE_COLOUR_SHARE)
