"""Random views of a frame that leave its severity as it is."""

import cv2
import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels
from endorank.training.scopes import through_another_scope, with_any_corner


def roomy_side(side: int) -> int:
    """The side of a square that is a little larger than a view, which leaves room to zoom in."""
    return side * 8 // 7


def random_view(pixels: Pixels, side: int, plain: bool, rng: np.random.Generator) -> Pixels:
    """A random view [side, side, 3] of a square frame that is at least as large.

    It is zoomed, turned and shifted, mirrored half of the time, and changed in brightness and gamma.
    Unless it is a `plain` image, it also looks as if another endoscope had taken it.
    """
    if plain:
        return _moved_and_relit(pixels, side, upright=True, rng=rng)
    view = _moved_and_relit(with_any_corner(pixels, rng), side, upright=False, rng=rng)
    return through_another_scope(view, rng)


def _moved_and_relit(pixels: Pixels, side: int, upright: bool, rng: np.random.Generator) -> Pixels:
    warp = _random_warp(len(pixels), side, upright, rng)
    view = cv2.warpAffine(pixels, warp, (side, side))
    if rng.random() < 0.5:
        view = cv2.flip(view, 1)
    return np.asarray(cv2.LUT(view, _random_tone_curve(rng)))


def _random_warp(size: int, side: int, upright: bool, rng: np.random.Generator) -> NDArray[np.float64]:
    """An affine map [2, 3] from a square of `size` pixels to one of `side`.

    An endoscope has no up, so its frames turn freely; `upright` pictures only tilt.
    """
    if upright:
        zoom = rng.uniform(1.0, 1.15)
        degrees = rng.uniform(-8, 8)
    else:
        zoom = rng.uniform(1.0, 1.35)
        degrees = 90 * rng.integers(4) + rng.uniform(-20, 20)
    shift = rng.uniform(-1, 1, 2) * size * (1 - 1 / zoom) / 2  # within the room that the zoom leaves
    centre = size / 2 + shift
    warp = np.asarray(cv2.getRotationMatrix2D(tuple(centre), degrees, zoom * side / size), np.float64)
    warp[:, 2] += side / 2 - centre  # puts that centre in the middle of the view
    return warp


def _random_tone_curve(rng: np.random.Generator) -> NDArray[np.uint8]:
    """A look-up table [256] that changes brightness and gamma, alike in all channels."""
    brightness = rng.uniform(0.85, 1.15)
    gamma = rng.uniform(0.85, 1.15)
    tones = 255 * brightness * np.linspace(0, 1, 256) ** gamma
    return tones.clip(0, 255).round().astype(np.uint8)
