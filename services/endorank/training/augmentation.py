"""Random views of a frame that leave its severity as it is. Hue is untouched: redness is a sign."""

import cv2
import numpy as np

from endorank.frames.decoding import Pixels


def random_view(pixels: Pixels, side: int, upright: bool, rng: np.random.Generator) -> Pixels:
    """An endoscope has no up, so its frames turn freely; `upright` pictures only tilt."""
    size = len(pixels)  # square, and at least `side`
    zoom = rng.uniform(1.0, 1.15 if upright else 1.35)
    angle = rng.uniform(-8, 8) if upright else 90 * rng.integers(4) + rng.uniform(-20, 20)
    centre = size / 2 + rng.uniform(-1, 1, 2) * size * (1 - 1 / zoom) / 2
    warp = np.asarray(cv2.getRotationMatrix2D(tuple(centre), angle, zoom * side / size), np.float64)
    warp[:, 2] += side / 2 - centre
    view = cv2.warpAffine(pixels, warp, (side, side))
    if rng.random() < 0.5:
        view = cv2.flip(view, 1)
    tones = 255 * rng.uniform(0.85, 1.15) * np.linspace(0, 1, 256) ** rng.uniform(0.85, 1.15)
    return np.asarray(cv2.LUT(view, tones.clip(0, 255).round().astype(np.uint8)))
