"""Tell endoscopy from paperwork and menus, whose tags often claim that they are endoscopy too."""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels

NOT_ENDOSCOPY = "does not look like endoscopy"
DARK = 30  # grey levels
MIN_RED_SHARE = 0.5  # colitis stills have over 0.75
MAX_FLAT_SHARE = 0.5
MAX_ONE_TINT_SHARE = 0.7
MAX_INK_SHARE = 0.001
# For mucosa that is not red.
MIN_RELIEF = {2: 0.0045, 10: 0.013}  # median contrast, by the size of the detail: vessels, and folds
MAX_PRINT_CONTRAST = 0.11  # a page full of text has more
HUE_SPREAD = (0.005, 0.2)  # an X-ray or a white page has less, and a room has more


def shows_mucosa(frame: Pixels) -> bool:
    """Of a cleaned frame. Even pink paper differs from mucosa: it is flat, or has ink on a single tint."""
    lit = frame[::2, ::2].reshape(-1, 3).astype(np.float32)
    lit = lit[lit.max(axis=1) > DARK]
    if not len(lit) or _share_alike(lit, 4) > MAX_FLAT_SHARE:
        return False
    tint = lit[:, 1:] / (lit[:, :1] + 1)  # green and blue over red, which shading leaves alone
    if _share_alike(tint, 0.025) > MAX_ONE_TINT_SHARE and _ink_share(frame) > MAX_INK_SHARE:
        return False
    return bool((tint.max(axis=1) < 0.92).mean() >= MIN_RED_SHARE) or _is_cavity(frame, lit)


def _is_cavity(frame: Pixels, lit: np.ndarray) -> bool:
    """Narrow-band light and dyes change the colour, but not the relief, which paper and screens lack."""
    hue_spread = np.percentile(_distances(lit / lit.sum(axis=1, keepdims=True)), 75)
    grey = cv2.cvtColor(cv2.resize(frame, (256, 256), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
    if not (HUE_SPREAD[0] < hue_spread < HUE_SPREAD[1] and (seen := grey > DARK / 2).any()):
        return False
    ground = cv2.medianBlur(grey, 9).astype(np.float32)  # with any writing removed
    if _contrast(grey, ground, seen) > MAX_PRINT_CONTRAST:
        return False
    for size, least in MIN_RELIEF.items():
        sharp, soft = (cv2.GaussianBlur(ground, (0, 0), sigma) for sigma in (size, 2 * size))
        if _contrast(sharp, soft, seen) <= least:
            return False
    return True


def _contrast(sharp: np.ndarray, soft: np.ndarray, where: np.ndarray) -> float:
    return float(np.median((np.abs(sharp - soft) / (soft + 20))[where]))


def _ink_share(frame: Pixels) -> float:
    red = cv2.extractChannel(frame, 0)  # vessels are dark in green only; ink is dark in red as well
    around = cv2.medianBlur(red, 9)
    return float(((red < 0.7 * around) & (around > 100)).mean())


def _share_alike(rows: np.ndarray, within: float) -> float:
    return float((_distances(rows) <= within).mean())


def _distances(rows: np.ndarray) -> np.ndarray:
    return np.abs(rows - np.median(rows, axis=0)).max(axis=1)
