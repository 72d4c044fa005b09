"""Whether a doctor could assess the mucosa in a frame, and if not, why."""

from enum import StrEnum

import cv2
import numpy as np

from endorank.frames.arrays import share
from endorank.frames.decoding import Pixels
from endorank.frames.scene import is_not_endoscopy

SIDE = 160  # every frame is judged at one size, so that the limits suit any resolution
DARK = 45  # a grey level
GLARE = 235  # a grey level
MIN_USABLE_SHARE = 0.25
MAX_YELLOW_SHARE = 0.3  # colitis, with its yellowish ulcers, has up to 0.1
MIN_RED_OUT_SHARE = 0.6
MIN_DETAIL = 0.0036  # median fine contrast; sharp mucosa has about 0.01


class Flaw(StrEnum):
    """Why a frame is not assessable."""

    DARK = "dark"
    BLOWN_OUT = "blown_out"
    BLURRED = "blurred"
    RED_OUT = "red_out"
    OBSCURED = "obscured"
    NOT_ENDOSCOPY = "not_endoscopy"


def find_flaw(pixels: Pixels) -> Flaw | None:
    """What keeps a doctor from assessing a cleaned frame, if anything."""
    if is_not_endoscopy(pixels):
        return Flaw.NOT_ENDOSCOPY
    return find_flaw_in_endoscopy(pixels)


def find_flaw_in_endoscopy(pixels: Pixels) -> Flaw | None:
    """The same, for a frame that is known to show the inside of a body."""
    red, green, blue = cv2.split(cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    lit = np.maximum(red, green) > DARK
    glare = np.minimum(green, blue) > GLARE
    # Eroded, so that the rims of highlights and of the field do not pass for detail.
    usable = cv2.erode((lit & ~glare).astype(np.uint8), np.ones((7, 7), np.uint8)).astype(bool)
    if usable.mean() < MIN_USABLE_SHARE:
        return Flaw.BLOWN_OUT if glare.sum() > (~lit).sum() else Flaw.DARK
    yellow = (green > 0.8 * red) & (blue < 0.7 * green)
    if share(yellow, of=usable) > MAX_YELLOW_SHARE:
        return Flaw.OBSCURED  # by stool or bile, which a model takes for ulcers
    if share(_fine_contrast(green) >= MIN_DETAIL, of=usable) >= 0.5:
        return None  # however red: bleeding mucosa has texture, a lens against the wall has none
    deep_red = (green < 0.6 * red) & (blue < 0.4 * red)
    return Flaw.RED_OUT if share(deep_red, of=usable) > MIN_RED_OUT_SHARE else Flaw.BLURRED


def _fine_contrast(green: np.ndarray) -> np.ndarray:
    """A difference of Gaussians over the local brightness. Vessels show best in green."""
    sharp, soft = (cv2.GaussianBlur(green.astype(np.float32), (0, 0), sigma) for sigma in (0.7, 1.4))
    return np.abs(sharp - soft) / (soft + 40)
