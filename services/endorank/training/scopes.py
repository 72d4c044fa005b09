"""The ways in which endoscopes differ, drawn at random, so that none of them can decide a grade.

Healthy and diseased frames often come from different hospitals or devices. A network would sooner learn
those than the disease. All pictures here are square.
"""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels

INSET_SIDES = (0.37, 0.43)  # as shares of the frame's side: a little more than an inset has
SEAM = 0.06  # the share of the side over which a covered corner fades in
MAX_GAIN = 0.1  # of one colour channel. Redness is a sign, so this is only as much as white balances differ
SATURATIONS = (0.75, 1.2)
MIN_RESOLUTION = 0.5
MAX_SHARPENING = 1.0
JPEG_QUALITIES = (35, 95)
MAX_BLANKED_LINES = 5


def with_any_corner(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The frame with its lower-left corner either black, or covered by a mirror image of the lower right.

    A scope-position inset lies there, which cleaning blanks. Whether a frame had one cannot be seen afterwards.
    """
    side = len(pixels)
    width, height = rng.uniform(*INSET_SIDES, size=2)
    along = np.linspace(0, 1, side, dtype=np.float32)
    if rng.random() < 0.5:
        in_corner = np.outer(along > 1 - height, along < width)
        return np.where(in_corner[..., None], np.uint8(0), pixels)
    down = np.interp(along, [1 - height - SEAM, 1 - height], [0, 1])
    across = np.interp(along, [width, width + SEAM], [1, 0])
    cover = np.outer(down, across).astype(np.float32)
    return np.asarray(cv2.blendLinear(cv2.flip(pixels, 1), pixels, cover, 1 - cover))


def through_another_scope(view: Pixels, rng: np.random.Generator) -> Pixels:
    """A view with another colour balance, and half of the time each of the other differences."""
    view = _rebalanced(view, rng)
    for change in (_at_lower_resolution, _sharpened, _with_border, _with_blanked_writing, _compressed):
        if rng.random() < 0.5:
            view = change(view, rng)
    return view


def _rebalanced(view: Pixels, rng: np.random.Generator) -> Pixels:
    saturation = rng.uniform(*SATURATIONS)
    to_grey = np.full((3, 3), 1 / 3)
    saturate = saturation * np.eye(3) + (1 - saturation) * to_grey
    gains = 1 + rng.uniform(-MAX_GAIN, MAX_GAIN, size=3)
    return np.asarray(cv2.transform(view, np.diag(gains) @ saturate))


def _at_lower_resolution(view: Pixels, rng: np.random.Generator) -> Pixels:
    side = len(view)
    width, height = (side * rng.uniform(MIN_RESOLUTION, 1, size=2)).astype(int).tolist()
    small = cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(small, (side, side), interpolation=cv2.INTER_CUBIC))


def _sharpened(view: Pixels, rng: np.random.Generator) -> Pixels:
    """An unsharp mask, as a video processor's structure enhancement is."""
    amount = rng.uniform(0, MAX_SHARPENING)
    soft = cv2.GaussianBlur(view, (0, 0), rng.uniform(0.7, 2))
    return np.asarray(cv2.addWeighted(view, 1 + amount, soft, -amount, 0))


def _with_border(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Black outside a round or an octagonal field."""
    x, y = np.abs(np.meshgrid(*[np.linspace(-1, 1, len(view))] * 2))
    in_circle = np.hypot(x, y) < rng.uniform(1.0, 1.3)
    in_octagon = x + y < rng.uniform(1.4, 1.85)
    inside = in_circle if rng.random() < 0.5 else in_octagon
    return np.asarray(cv2.bitwise_and(view, view, mask=inside.astype(np.uint8)))


def _with_blanked_writing(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Small black bars, as cleaning and masks leave where there was writing."""
    side = len(view)
    view = view.copy()
    for _ in range(rng.integers(1, MAX_BLANKED_LINES + 1)):
        left, top = rng.integers(side, size=2)
        width = round(side * rng.uniform(0.05, 0.25))
        height = round(side * rng.uniform(0.02, 0.06))
        view[top : top + height, left : left + width] = 0
    return view


def _compressed(view: Pixels, rng: np.random.Generator) -> Pixels:
    quality = int(rng.integers(*JPEG_QUALITIES))
    _, jpeg = cv2.imencode(".jpg", view[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
