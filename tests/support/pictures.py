"""Pictures and a network small enough for quick tests."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.training.recipe import Recipe

TINY_CHANGES = {
    "depth": 2,
    "trained_blocks": 2,
    "side": 56,
    "epochs": 6,
    "min_steps": 0,
    "head_learning_rate": 0.01,
    "gate_views": 0,  # or else it would now and then withhold a frame that a test counts
}
TINY = Recipe().changed(**TINY_CHANGES)
TINY_OPTIONS = [f"--set={name}={value}" for name, value in TINY_CHANGES.items()]


@cache
def picture(seed, severity=1.0):
    return synthetic.jpeg(synthetic.mucosa(severity, seed))


def captures(count, **fields):
    """From healthy to severe."""
    return [Capture(index=at, image=picture(5000 + at, 3 * at / count), **fields) for at in range(count)]


def encoded(pixels, format="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def real_data(name):
    """Real images are not part of the repository; they are used if they lie beside it."""
    path = Path(__file__).parents[3] / "shared" / "data" / name
    return path if path.exists() else pytest.skip(f"{name} is not in ../shared/data")


def x_ray():
    """Grey, with as much detail as mucosa, and of a drawing's size."""
    return np.repeat(synthetic.mucosa(2, 0)[..., 1:2], 3, axis=2)


def portrait():
    """The photograph among Matplotlib's samples."""
    return np.asarray(Image.open(get_sample_data("grace_hopper.jpg")))
