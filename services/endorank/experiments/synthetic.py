"""Drawn mucosa, for the demo and the tests. It shows that the parts work, and nothing about colitis."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from endorank.frames.decoding import Pixels
from endorank.tables import table_text

SIDE = 288

Colour = tuple[int, int, int]

_HEALTHY = (226, 158, 136)
_INFLAMED = (196, 84, 74)
_VESSEL = (178, 72, 76)
_ULCER = (236, 216, 170)
_BLOOD = (128, 16, 22)
_RED_OUT = (225, 70, 25)
_WHITE = (255, 255, 255)


def mucosa(severity: float, seed: int) -> Pixels:
    """Draw a capture of the colon's wall.

    As severity goes from 0 to 3, vessels fade, the wall reddens and roughens, and ulcers and blood appear.
    """
    rng = np.random.default_rng(seed)
    inflammation = float(np.clip(severity / 3, 0, 1))
    colour = np.add(_HEALTHY, inflammation * np.subtract(_INFLAMED, _HEALTHY)) + rng.normal(0, 5, 3)
    wall = np.full((SIDE, SIDE, 3), colour, np.float32)

    vessel_visibility = max(1 - severity / 2, 0)
    _paint(wall, _VESSEL, _vessels(rng) * vessel_visibility)
    # Ulcers and blood are the peaks of a noise field, and more of it shows as severity lifts it above 0.
    _paint(wall, _ULCER, _noise(rng, 5) * 2 - 12.5 + 3.4 * severity)
    _paint(wall, _BLOOD, _noise(rng, 3) * 2 - 14.5 + 3.8 * severity)

    grain = (0.018 + 0.04 * inflammation) * _noise(rng, 1.2)
    mottling = 0.04 * _noise(rng, 14)
    wall *= (1 + grain + mottling)[..., None]
    wall *= _lighting(rng)[..., None]
    glints = (_noise(rng, 1.6) - 3.1) * 5
    _paint(wall, _WHITE, glints)
    return _in_scope(wall)


def red_out(seed: int) -> Pixels:
    """Draw a capture with the lens against the wall."""
    shading = 1 + 0.05 * _noise(np.random.default_rng(seed), 40)
    return _in_scope(np.array(_RED_OUT) * shading[..., None])


def jpeg(pixels: Pixels) -> bytes:
    """Encode RGB pixels as a JPEG."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return encoded.tobytes()


def write_dataset(folder: Path, patients: int, frames_each: int = 4) -> Path:
    """Write a graded data set into a folder, and return its CSV. Every fifth patient is for testing."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    rows = []
    for number in range(patients * frames_each):
        patient = number // frames_each
        split = "test" if patient % 5 == 4 else "train"
        grade = int(rng.integers(4))
        severity = grade + rng.uniform(-0.3, 0.3)
        name = f"{number}.jpg"
        (folder / name).write_bytes(jpeg(mucosa(severity, seed=number)))
        rows.append([name, grade, f"synthetic-{patient}", split])

    labels = folder / "labels.csv"
    labels.write_text(table_text(["path", "grade", "patient_id", "split"], rows), newline="")
    return labels


def withdrawal(frames: int) -> Iterator[Pixels]:
    """Draw a study of left-sided colitis: healthy at first, worst near the end, and once against the wall."""
    for index in range(frames):
        along = index / frames
        seed = 1_000_000 + index  # unlike any of a data set's
        if 0.3 <= along < 0.36:
            yield red_out(seed)
        else:
            from_worst = (along - 0.78) / 0.24
            yield mucosa(3 * math.exp(-(from_worst**2)), seed)


def _vessels(rng: np.random.Generator) -> np.ndarray:
    """The opacity [SIDE, SIDE] of a web of vessels, each a random walk that turns a little at every step."""
    canvas = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(36):
        headings = rng.uniform(0, 2 * math.pi) + np.cumsum(rng.normal(0, 0.35, 18))
        steps = np.stack([np.cos(headings), np.sin(headings)], axis=1)
        start = rng.uniform(0, SIDE, 2)
        path = start + 5 * np.cumsum(steps, axis=0)
        strength = int(rng.integers(120, 255))
        cv2.polylines(canvas, [path.astype(np.int32)], isClosed=False, color=strength, lineType=cv2.LINE_AA)
    return cv2.GaussianBlur(canvas, (0, 0), 0.8) / 255


def _lighting(rng: np.random.Generator) -> np.ndarray:
    """The brightness [SIDE, SIDE] of a tube: a dark lumen near the middle, with rings of folds around it."""
    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    lumen_x = rng.uniform(0.3, 0.7)
    lumen_y = rng.uniform(0.3, 0.7)
    distance = np.hypot(x - lumen_x, y - lumen_y)

    fold_frequency = rng.uniform(20, 30)
    waviness = _noise(rng, 30) * 0.7
    folds = 1 + 0.1 * np.sin(fold_frequency * np.sqrt(distance) + waviness)

    lumen_radius = rng.uniform(0.1, 0.2)
    darkness = 0.85 * np.exp(-((distance / lumen_radius) ** 2))
    return folds * (1 - darkness)


def _noise(rng: np.random.Generator, radius: float) -> np.ndarray:
    """A smooth random field [SIDE, SIDE] with mean 0 and variance 1, in blobs of about this radius."""
    cells = max(round(SIDE / radius / 2), 3)
    coarse = rng.standard_normal((cells, cells), np.float32)
    field = cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return (field - field.mean()) / field.std()


def _paint(wall: np.ndarray, colour: Colour, opacity: np.ndarray) -> None:
    """Blend a colour into the wall, in place. The opacity [SIDE, SIDE] is clipped to between 0 and 1."""
    wall += (colour - wall) * opacity.clip(0, 1)[..., None]


def _in_scope(wall: np.ndarray) -> Pixels:
    """The wall as an endoscope shows it: in an octagonal field of view, with a margin and writing."""
    y, x = np.abs(np.mgrid[:SIDE, :SIDE] - SIDE / 2)  # distances from the middle
    in_octagon = x + y < 0.82 * SIDE
    field = (wall.clip(0, 255) * in_octagon[..., None]).astype(np.uint8)
    picture = np.pad(field, ((12, 12), (104, 12), (0, 0)))
    cv2.putText(picture, "SYNTHETIC", (6, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.42, _WHITE)
    return picture
