"""Ways to spoil a good view, from which a gate learns with no labels. All pictures here are square."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels
from endorank.ranker.card import UNFAMILIAR

Corruption = Callable[[Pixels, np.random.Generator], Pixels]


def smeared(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Streaked by a fast movement, or out of focus behind a dirty lens."""
    length = round(len(view) * rng.uniform(0.07, 0.2)) | 1  # odd, so that the kernel has a middle
    middle = length // 2
    kernel = np.zeros((length, length), np.float32)
    if rng.random() < 0.6:
        angle = rng.uniform(0, np.pi)
        x, y = round(middle * np.cos(angle)), round(middle * np.sin(angle))
        cv2.line(kernel, (middle - x, middle - y), (middle + x, middle + y), 1.0)
    else:
        cv2.circle(kernel, (middle, middle), max(middle // 2, 1), 1.0, cv2.FILLED)
    blurred = cv2.filter2D(view, -1, kernel / kernel.sum())
    return _within_field(np.asarray(blurred), view)


def under_water(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Rippled and hazy, with bright streaks, as when water runs over the lens."""
    side = len(view)
    x, y = np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2)
    ripple = np.float32(side * rng.uniform(0.04, 0.09))
    x += ripple * _clouds(side, 7, rng)
    y += ripple * _clouds(side, 7, rng)
    rippled = cv2.remap(view, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    blurred = cv2.GaussianBlur(rippled, (0, 0), side * rng.uniform(0.005, 0.015))
    streaks = np.exp(-((_clouds(side, 5, rng) / 0.12) ** 2))  # where the clouds pass through 0
    whiteness = rng.uniform(0.05, 0.25) + rng.uniform(0.1, 0.5) * streaks
    wet = blurred + whiteness[..., None] * (255 - blurred)
    return _within_field(wet.astype(np.uint8), view)


def in_other_colours(view: Pixels, rng: np.random.Generator) -> Pixels:
    """Green or blue where white light shows red: all over as in narrow-band light, or in patches as with dye."""
    hue, saturation, value = cv2.split(cv2.cvtColor(view, cv2.COLOR_RGB2HSV))
    turned_hue = ((hue.astype(int) + rng.integers(40, 110)) % 180).astype(np.uint8)
    paler = (saturation * rng.uniform(0.25, 1)).astype(np.uint8)
    darker = (value * rng.uniform(0.5, 1)).astype(np.uint8)
    tinted = cv2.cvtColor(cv2.merge([turned_hue, paler, darker]), cv2.COLOR_HSV2RGB)
    clouds = _clouds(len(view), 4, rng)
    tinted_share = rng.uniform(0.25, 1)
    weight = np.clip(0.5 + 2 * (clouds - np.quantile(clouds, 1 - tinted_share)), 0, 1).astype(np.float32)
    return np.asarray(cv2.blendLinear(tinted, view, weight, 1 - weight))


# By the reason that the gate gives for a frame that looks so.
CORRUPTIONS: dict[str, Corruption] = {"smear": smeared, "water": under_water, UNFAMILIAR: in_other_colours}


def _clouds(side: int, cells: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Smooth noise [side, side] with a deviation of about 1, and this many cells across."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))


def _within_field(spoilt: Pixels, view: Pixels) -> Pixels:
    """The spoilt view with the good one's black border, which nothing on the lens can blur."""
    return np.where(view.any(axis=2, keepdims=True), spoilt, view)
