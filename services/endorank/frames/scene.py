"""Whether a frame clearly shows something other than the inside of a body.

A yes costs the frame its pixels, so each rule asks for positive evidence, and doubt means no. No colour
is evidence by itself: dye and narrow-band light make mucosa blue, green or nearly grey.
"""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels

SIDE = 128  # every frame is judged at one size, so that the limits suit any resolution
MIN_SIDE = 32
DARK, LIT, GLARE = 45, 80, 250  # grey levels
INSET = (75, 170, 20), (88, 255, 255)  # a scope-position display's green, as a range of OpenCV's HSV
DYE = (60, 50, 25), (125, 255, 255)
MIN_LIT_SHARE = 0.1
MIN_GREY_SHARE, MIN_MIDTONE_SHARE = 0.95, 0.4
MIN_BAR_SHARE = 0.05
MIN_DRAWN_SHARE = 0.5  # writing may cover the rest
NEAR_GLARE = 200
MIN_ONE_TINT_SHARE, MIN_EVEN_SHARE = 0.8, 0.97  # of the ground between the writing
MIN_WRITING_SHARE = 0.005  # about one line
MIN_WRITING_SHARE_IN_SCOPE = 0.05  # more than an endoscope writes over its picture
MIN_EDGE_SHARE, MIN_GAP_SHARE = 0.09, 0.03
MIN_SMOOTH_SHARE, MIN_SMOOTH_SHARE_IF_SUSPECT = 0.25, 0.12  # ulcers have edges too, but are rough
CROWDED_EDGE_SHARE = 0.2
MAX_DRY_GLINTS = 8


def is_not_endoscopy(frame: Pixels) -> bool:
    """Of a cleaned frame. One that is too small, dark or blank to tell gets the benefit of the doubt."""
    if min(frame.shape[:2]) < MIN_SIDE:
        return False
    view = _View(frame)
    if _is_drawn_screen(view):
        return True
    if (view.field & (view.value > LIT)).mean() < MIN_LIT_SHARE:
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
        self.blood = red > np.maximum(green, blue) * np.float32(1.5) + 15
        self.warm = (red == self.value) & (self.saturation > 10)
        black = _shrunk(255 * _opened(self.fine_value <= 2, 1, 15)) > 0  # a mask may be one thin line
        blank = black | _opened(cv2.inRange(self.hsv, *INSET) > 0, 3, 3)
        white_out = np.mean(self.value > GLARE) > 0.5 and self.value[0, 0] < GLARE  # its corners may be grey
        self.in_scope = blank.mean() > 0.02 or white_out  # an endoscope's picture has black corners
        blank[2 * SIDE // 3 :, : SIDE // 3] = 1  # where an inset lies, whatever its colour
        self.field = cv2.dilate(blank, _box(9, 9), borderType=cv2.BORDER_CONSTANT, borderValue=1) == 0

    def share(self, where: np.ndarray, of: np.ndarray | bool = True) -> float:
        whole = self.field & of
        return int(np.count_nonzero(where & whole)) / max(int(np.count_nonzero(whole)), 1)


def _is_grey(view: _View) -> bool:
    """No colour at all, as in an X-ray. Glare has none either, so there must be midtones."""
    chroma = cv2.multiply(view.saturation, view.value, scale=1 / 255)
    midtone = (view.value > DARK) & (view.value < GLARE)
    return view.share(chroma <= 4) > MIN_GREY_SHARE and view.share(midtone) > MIN_MIDTONE_SHARE


def _is_colour_bars(view: _View) -> bool:
    """Pure red, pure green and pure blue, all at once."""
    pure = (view.saturation > 200) & (view.value > LIT)
    return all(view.share(pure & (abs(view.hue - np.int16(hue)) < 8)) > MIN_BAR_SHARE for hue in (0, 60, 120))


def _is_drawn_screen(view: _View) -> bool:
    """Writing on a ground of any colour that is the same right across each row, or down each column.

    No lamp lights tissue so evenly, unless all is dark or all is glare.
    """
    sample = view.rgb[::4, ::4].astype(np.int16)
    in_field = view.field[::4, ::4]
    is_midtone = (view.value > DARK) & (view.rgb.min(axis=2) < NEAR_GLARE)
    if not in_field.any() or view.share(is_midtone) < 0.5:
        return False
    for axis in (0, 1):
        is_usual = np.abs(sample - np.median(sample, axis, keepdims=True)).max(axis=2) <= 2
        if is_usual[in_field].mean() > MIN_DRAWN_SHARE:
            return _has_writing(view, view.fine_value) or _has_writing(view, cv2.bitwise_not(view.fine_value))
    return False


def _is_page_or_screen(view: _View) -> bool:
    """Dark writing on one tint, or light writing on an even ground of a cold colour."""
    if view.share(view.blood) > 0.5:
        return False  # a red-out is as plain as paper, and may have the endoscope's own writing on it
    strokes = (_range(view.fine_value) > 25).astype(np.uint8)
    ground = _shrunk(cv2.dilate(strokes, _box(7, 7))) == 0
    tint = cv2.divide(view.rgb, cv2.merge([view.value] * 3), scale=100)  # shading leaves this alone
    usual = np.median(tint[::4, ::4].reshape(-1, 3), axis=0)
    one_tint = cv2.inRange(tint, usual - 3, usual + 3) > 0
    one_tint_share = max(view.share(one_tint, of=ground), view.share(one_tint))  # a full page has no ground
    if one_tint_share > MIN_ONE_TINT_SHARE and _has_writing(view, view.fine_value):
        return True
    even = view.share(_range(view.value) <= 3, of=ground) > MIN_EVEN_SHARE
    return even and view.share(view.warm) < 0.5 and _has_writing(view, cv2.bitwise_not(view.fine_value))


def _has_writing(view: _View, value: np.ndarray) -> bool:
    """Thin, dark strokes that run together into level lines."""
    narrow = cv2.morphologyEx(value, cv2.MORPH_BLACKHAT, _box(1, 5)) > 30
    dark = cv2.subtract(cv2.medianBlur(value, 9), value) > 40
    words = cv2.morphologyEx((narrow & dark).astype(np.uint8), cv2.MORPH_CLOSE, _box(1, 7))
    lines = _shrunk(_opened(words, 1, 21)) > 0
    return view.share(lines) > (MIN_WRITING_SHARE_IN_SCOPE if view.in_scope else MIN_WRITING_SHARE)


def _shows_objects(view: _View) -> bool:
    """People and rooms: hard edges and dark gaps, such as eyes and hair, between smooth surfaces."""
    unstained = ~view.blood & (cv2.inRange(view.hsv, *DYE) == 0)
    matt = _opened(view.value, 3, 3)  # without glints and light writing
    step = _range(matt) / (cv2.dilate(matt, _box(3, 3)) + np.float32(80))
    filled = cv2.morphologyEx(matt, cv2.MORPH_CLOSE, _box(15, 15))
    gap = (filled - matt) / (filled + np.float32(60)) > 0.3
    edge_share = view.share(unstained & (step > 0.2))
    if edge_share < MIN_EDGE_SHARE or view.share(unstained & gap) < MIN_GAP_SHARE:
        return False
    smooth_share = view.share((step < 0.02) & (view.value < GLARE), of=view.value > DARK)
    suspect = edge_share > CROWDED_EDGE_SHARE or _is_dry(view)
    return smooth_share > (MIN_SMOOTH_SHARE_IF_SUSPECT if suspect else MIN_SMOOTH_SHARE)


def _is_dry(view: _View) -> bool:
    """Mucosa glints: it has spots that are whiter than everything on a ring around them."""
    whiteness = view.rgb.min(axis=2)
    ring = np.pad(np.zeros((5, 5), np.uint8), 1, constant_values=1)
    glints = cv2.subtract(whiteness, cv2.dilate(whiteness, ring)) > 30
    return bool(np.count_nonzero(glints & view.field) <= MAX_DRY_GLINTS)


def _range(grey: np.ndarray) -> np.ndarray:
    """The brightest less the darkest of each pixel's neighbours."""
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, _box(3, 3))


def _opened(grey: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.morphologyEx(grey.astype(np.uint8), cv2.MORPH_OPEN, _box(height, width))


def _shrunk(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _box(height: int, width: int) -> np.ndarray:
    return np.ones((height, width), np.uint8)
