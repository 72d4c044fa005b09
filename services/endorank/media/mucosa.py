"""Tell endoscopy from paperwork and menus, whose tags often claim that they are endoscopy too."""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels

NOT_ENDOSCOPY = "does not look like endoscopy"
MIN_RED_SHARE = 0.5  # colitis stills have over 0.75
MAX_FLAT_SHARE = 0.5
MAX_ONE_TINT_SHARE = 0.7
MAX_INK_SHARE = 0.001


def shows_mucosa(frame: Pixels) -> bool:
    """Of a cleaned frame. Even pink paper differs from mucosa: it is flat, or has ink on a single tint."""
    lit = frame[::2, ::2].reshape(-1, 3).astype(np.float32)
    lit = lit[lit.max(axis=1) > 30]
    if not len(lit):
        return False
    tint = lit[:, 1:] / (lit[:, :1] + 1)  # green and blue over red, which shading leaves alone
    if (tint.max(axis=1) < 0.92).mean() < MIN_RED_SHARE or _share_alike(lit, 4) > MAX_FLAT_SHARE:
        return False
    red = cv2.extractChannel(frame, 0)  # vessels are dark in green only; ink is dark in red as well
    around = cv2.medianBlur(red, 9)
    ink = (red < 0.7 * around) & (around > 100)
    return bool(_share_alike(tint, 0.025) <= MAX_ONE_TINT_SHARE or ink.mean() <= MAX_INK_SHARE)


def _share_alike(rows: np.ndarray, within: float) -> float:
    return float((np.abs(rows - np.median(rows, axis=0)).max(axis=1) <= within).mean())
