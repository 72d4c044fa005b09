"""Whether a frame clearly shows something other than the inside of a body.

A yes costs the frame its pixels, so each rule asks for positive evidence, and doubt means no. No colour
is evidence by itself: dye and narrow-band light make mucosa blue, green or nearly grey.

Levels, contrasts and saturations run from 0 to 255, and hues from 0 to 179, as in OpenCV. A share is of the
view's field, unless it says otherwise. A shape is a height and a width in pixels.
"""

import cv2
import numpy as np

from endorank.frames.arrays import median, share
from endorank.frames.decoding import Pixels

SIDE = 128  # every frame is judged at one size, so that the limits suit any resolution
MIN_SIDE = 32
MIN_LIT_SHARE = 0.1  # of the whole frame
MOST = 0.5  # as a share
SAMPLE_STEP = 4  # a median is taken over every fourth row and column

# Levels
BLACK = 2
DARK = 45
LIT = 80
NEAR_GLARE = 200
GLARE = 250

# Colours
INSET_GREEN = (75, 170, 20), (88, 255, 255)  # of a scope-position display, as a range of HSV
DYE = (60, 50, 25), (125, 255, 255)  # green to blue
BLOOD_RATIO = np.float32(1.5)  # red is this many times the other channels...
BLOOD_MARGIN = 15  # ...and this much more
MIN_WARM_SATURATION = 10

# The field
NEIGHBOURS = (3, 3)
THINNEST_MASK = (1, 15)  # at twice the size
RIM = (9, 9)  # left out around whatever is blank
MIN_CORNER_SHARE = 0.02  # of the whole frame

# Grey pictures
MAX_GREY_CHROMA = 4
MIN_GREY_SHARE = 0.95
MIN_MIDTONE_SHARE = 0.4

# Colour bars
PRIMARY_HUES = (0, 60, 120)
PRIMARY_HUE_TOLERANCE = 8
MIN_PURE_SATURATION = 200
MIN_BAR_SHARE = 0.05

# Drawn screens
DRAWN_TOLERANCE = 2
MIN_DRAWN_SHARE = 0.5  # writing may cover the rest

# Pages and photographed screens
MIN_STROKE_CONTRAST = 25
AROUND_STROKES = (7, 7)  # at twice the size; this is not ground
TINT_TOLERANCE = 3  # in percent of the brightest channel
MIN_ONE_TINT_SHARE = 0.8  # of the ground between the writing
EVEN_TOLERANCE = 3
MIN_EVEN_SHARE = 0.97  # of the ground too

# Writing, whose shapes are at twice the size
WIDER_THAN_STROKE = (1, 5)
MIN_NARROW_CONTRAST = 30  # with what is beside a stroke
PAPER_SIDE = 9  # of the square whose median is the paper
MIN_INK_CONTRAST = 40  # with the paper
LETTER_GAP = (1, 7)
SHORTEST_WORD = (1, 21)
MIN_WRITING_SHARE = 0.005  # about one line
MIN_WRITING_SHARE_IN_SCOPE = 0.05  # more than an endoscope writes over its picture

# Objects. A step or a depth is a contrast over the brightness, with an offset that quietens dark noise.
STEP_OFFSET = np.float32(80)
MIN_EDGE_STEP = 0.2
MAX_SMOOTH_STEP = 0.02
WIDEST_GAP = (15, 15)
DEPTH_OFFSET = np.float32(60)
MIN_GAP_DEPTH = 0.3
MIN_EDGE_SHARE = 0.09
CROWDED_EDGE_SHARE = 0.2
MIN_GAP_SHARE = 0.03
MIN_SMOOTH_SHARE = 0.25  # ulcers have edges too, but are rough
MIN_SMOOTH_SHARE_IF_SUSPECT = 0.12

# Glints
WIDEST_GLINT = (5, 5)
MIN_GLINT_CONTRAST = 30
MAX_DRY_GLINTS = 8  # pixels


def is_not_endoscopy(frame: Pixels) -> bool:
    """Whether a cleaned frame is clearly a screen, a page, an X-ray, colour bars, a person or a room.

    One that is too small, dark or blank to tell gets the benefit of the doubt.
    """
    height, width = frame.shape[:2]
    if min(height, width) < MIN_SIDE:
        return False
    view = _View(frame)
    if _is_drawn_screen(view):
        return True
    lit = view.field & (view.value > LIT)
    if lit.mean() < MIN_LIT_SHARE:
        return False
    return _is_grey(view) or _is_colour_bars(view) or _is_page_or_screen(view) or _shows_objects(view)


class _View:
    """A small copy of a frame, and its field: what is left without margins, masks and the inset."""

    def __init__(self, frame: Pixels) -> None:
        large = cv2.resize(frame, (2 * SIDE, 2 * SIDE))
        self.fine_value = np.maximum.reduce(cv2.split(large))  # small print needs twice the size
        self.rgb = _shrunk(large)
        self.hsv = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2HSV)
        self.hue, self.saturation, self.value = cv2.split(self.hsv)

        red, green, blue = cv2.split(self.rgb)
        self.whiteness = np.minimum.reduce([red, green, blue])
        self.blood = red > np.maximum(green, blue) * BLOOD_RATIO + BLOOD_MARGIN
        self.warm = (red == self.value) & (self.saturation > MIN_WARM_SATURATION)

        black = _shrunk(255 * _opened(self.fine_value <= BLACK, THINNEST_MASK)) > 0
        inset = _opened(cv2.inRange(self.hsv, *INSET_GREEN) > 0, NEIGHBOURS)
        blank = black | inset
        # An endoscope's picture has black corners, which in a white-out may be grey.
        is_white_out = np.mean(self.value > GLARE) > MOST and self.value[0, 0] < GLARE
        self.in_scope = blank.mean() > MIN_CORNER_SHARE or is_white_out

        blank[2 * SIDE // 3 :, : SIDE // 3] = 1  # the bottom left, where an inset lies whatever its colour
        self.field = cv2.dilate(blank, _box(RIM), borderType=cv2.BORDER_CONSTANT, borderValue=1) == 0

    def share(self, where: np.ndarray, of: np.ndarray | None = None) -> float:
        """The share of the field that `where` covers, or of the field's part that lies in `of`."""
        whole = self.field if of is None else self.field & of
        return share(where, of=whole)


def _is_grey(view: _View) -> bool:
    """No colour at all, as in an X-ray. Glare has none either, so there must be midtones."""
    chroma = cv2.multiply(view.saturation, view.value, scale=1 / 255)
    midtone = (view.value > DARK) & (view.value < GLARE)
    return view.share(chroma <= MAX_GREY_CHROMA) > MIN_GREY_SHARE and view.share(midtone) > MIN_MIDTONE_SHARE


def _is_colour_bars(view: _View) -> bool:
    """Pure red, pure green and pure blue, all at once."""
    pure = (view.saturation > MIN_PURE_SATURATION) & (view.value > LIT)
    hues = view.hue.astype(np.int16)
    bars = (pure & (abs(hues - primary) < PRIMARY_HUE_TOLERANCE) for primary in PRIMARY_HUES)
    return all(view.share(bar) > MIN_BAR_SHARE for bar in bars)


def _is_drawn_screen(view: _View) -> bool:
    """Writing on a ground of any colour that is the same right across each row, or down each column.

    No lamp lights tissue so evenly, unless all is dark or all is glare.
    """
    sample = _sampled(view.rgb)
    in_field = _sampled(view.field)
    midtone = (view.value > DARK) & (view.whiteness < NEAR_GLARE)
    if not in_field.any() or view.share(midtone) < MOST:
        return False
    for axis in (0, 1):
        ground = np.expand_dims(median(sample, axis), axis)
        is_ground = cv2.inRange(sample - ground, (-DRAWN_TOLERANCE,) * 3, (DRAWN_TOLERANCE,) * 3) > 0
        if is_ground[in_field].mean() > MIN_DRAWN_SHARE:
            return _has_dark_writing(view) or _has_light_writing(view)
    return False


def _is_page_or_screen(view: _View) -> bool:
    """Dark writing on one tint, or light writing on an even ground of a cold colour."""
    if view.share(view.blood) > MOST:
        return False  # a red-out is as plain as paper, and may have the endoscope's own writing on it
    strokes = (_range(view.fine_value) > MIN_STROKE_CONTRAST).astype(np.uint8)
    ground = _shrunk(cv2.dilate(strokes, _box(AROUND_STROKES))) == 0
    if _has_one_tint(view, ground) and _has_dark_writing(view):
        return True
    is_even = view.share(_range(view.value) <= EVEN_TOLERANCE, of=ground) > MIN_EVEN_SHARE
    return is_even and view.share(view.warm) < MOST and _has_light_writing(view)


def _has_one_tint(view: _View, ground: np.ndarray) -> bool:
    """Whether the channels keep their proportions, as those of paper do under any shading."""
    tint = cv2.divide(view.rgb, cv2.merge([view.value] * 3), scale=100)
    usual = median(_sampled(tint).reshape(-1, 3))
    is_usual = cv2.inRange(tint, usual - TINT_TOLERANCE, usual + TINT_TOLERANCE) > 0
    usual_share = max(view.share(is_usual, of=ground), view.share(is_usual))  # a full page has no ground
    return usual_share > MIN_ONE_TINT_SHARE


def _has_dark_writing(view: _View) -> bool:
    return _has_writing(view, view.fine_value)


def _has_light_writing(view: _View) -> bool:
    return _has_writing(view, cv2.bitwise_not(view.fine_value))


def _has_writing(view: _View, value: np.ndarray) -> bool:
    """Thin strokes that are dark in `value`, and run together into level lines."""
    narrow = cv2.morphologyEx(value, cv2.MORPH_BLACKHAT, _box(WIDER_THAN_STROKE)) > MIN_NARROW_CONTRAST
    dark = cv2.subtract(cv2.medianBlur(value, PAPER_SIDE), value) > MIN_INK_CONTRAST
    words = cv2.morphologyEx((narrow & dark).astype(np.uint8), cv2.MORPH_CLOSE, _box(LETTER_GAP))
    lines = _shrunk(_opened(words, SHORTEST_WORD)) > 0
    min_share = MIN_WRITING_SHARE_IN_SCOPE if view.in_scope else MIN_WRITING_SHARE
    return view.share(lines) > min_share


def _shows_objects(view: _View) -> bool:
    """People and rooms: hard edges and dark gaps, such as eyes and hair, between smooth surfaces."""
    unstained = ~view.blood & (cv2.inRange(view.hsv, *DYE) == 0)
    matt = _opened(view.value, NEIGHBOURS)  # without glints and light writing
    step = _range(matt) / (cv2.dilate(matt, _box(NEIGHBOURS)) + STEP_OFFSET)
    filled = cv2.morphologyEx(matt, cv2.MORPH_CLOSE, _box(WIDEST_GAP))
    depth = (filled - matt) / (filled + DEPTH_OFFSET)

    edge_share = view.share(unstained & (step > MIN_EDGE_STEP))
    if edge_share < MIN_EDGE_SHARE:
        return False
    gap_share = view.share(unstained & (depth > MIN_GAP_DEPTH))
    if gap_share < MIN_GAP_SHARE:
        return False

    smooth = (step < MAX_SMOOTH_STEP) & (view.value < GLARE)
    is_suspect = edge_share > CROWDED_EDGE_SHARE or _is_dry(view)
    min_share = MIN_SMOOTH_SHARE_IF_SUSPECT if is_suspect else MIN_SMOOTH_SHARE
    return view.share(smooth, of=view.value > DARK) > min_share


def _is_dry(view: _View) -> bool:
    """Whether the view lacks the glints of wet mucosa: spots whiter than a whole ring around them."""
    ring = np.pad(np.zeros(WIDEST_GLINT, np.uint8), 1, constant_values=1)
    glints = cv2.subtract(view.whiteness, cv2.dilate(view.whiteness, ring)) > MIN_GLINT_CONTRAST
    return bool(np.count_nonzero(glints & view.field) <= MAX_DRY_GLINTS)


def _range(grey: np.ndarray) -> np.ndarray:
    """The brightest less the darkest of each pixel's neighbours."""
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _box(NEIGHBOURS))


def _opened(grey: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The image without the bright things that are too small to hold this shape."""
    return cv2.morphologyEx(grey.astype(np.uint8), cv2.MORPH_OPEN, _box(shape))


def _shrunk(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _sampled(image: np.ndarray) -> np.ndarray:
    return image[::SAMPLE_STEP, ::SAMPLE_STEP]


def _box(shape: tuple[int, int]) -> np.ndarray:
    return np.ones(shape, np.uint8)
