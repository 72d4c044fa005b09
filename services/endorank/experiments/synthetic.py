"""Drawn mucosa, for the demo and the tests. It shows that the parts work, and nothing about colitis."""

import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from endorank.frames.decoding import Pixels
from endorank.tables import table_text

SIDE = 288
_HEALTHY, _INFLAMED, _VESSEL, _ULCER, _BLOOD = (
    (226, 158, 136),
    (196, 84, 74),
    (178, 72, 76),
    (236, 216, 170),
    (128, 16, 22),
)


def mucosa(severity: float, seed: int) -> Pixels:
    """As severity goes from 0 to 3, vessels fade, the wall reddens and roughens, and ulcers and blood appear."""
    rng, share = np.random.default_rng(seed), float(np.clip(severity / 3, 0, 1))
    wall = np.full(
        (SIDE, SIDE, 3),
        np.add(_HEALTHY, share * np.subtract(_INFLAMED, _HEALTHY)) + rng.normal(0, 5, 3),
        np.float32,
    )
    vessels = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(36):
        heading = rng.uniform(0, 2 * math.pi) + np.cumsum(rng.normal(0, 0.35, 18))
        path = rng.uniform(0, SIDE, 2) + 5 * np.cumsum(
            np.stack([np.cos(heading), np.sin(heading)], axis=1), axis=0
        )
        cv2.polylines(vessels, [path.astype(np.int32)], False, int(rng.integers(120, 255)), 1, cv2.LINE_AA)
    _paint(wall, _VESSEL, cv2.GaussianBlur(vessels, (0, 0), 0.8) / 255 * max(1 - severity / 2, 0))
    _paint(wall, _ULCER, _noise(rng, 5) * 2 - 12.5 + 3.4 * severity)
    _paint(wall, _BLOOD, _noise(rng, 3) * 2 - 14.5 + 3.8 * severity)
    wall *= (1 + (0.018 + 0.04 * share) * _noise(rng, 1.2) + 0.04 * _noise(rng, 14))[..., None]

    y, x = np.mgrid[:SIDE, :SIDE] / SIDE
    lumen = np.hypot(x - rng.uniform(0.3, 0.7), y - rng.uniform(0.3, 0.7))
    folds = 1 + 0.1 * np.sin(rng.uniform(20, 30) * np.sqrt(lumen) + _noise(rng, 30) * 0.7)
    wall *= (folds * (1 - 0.85 * np.exp(-((lumen / rng.uniform(0.1, 0.2)) ** 2))))[..., None]
    _paint(wall, (255, 255, 255), (_noise(rng, 1.6) - 3.1) * 5)
    return _in_scope(wall)


def red_out(seed: int) -> Pixels:
    return _in_scope(
        np.array([225, 70, 25]) * (1 + 0.05 * _noise(np.random.default_rng(seed), 40))[..., None]
    )


def jpeg(pixels: Pixels) -> bytes:
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()


def write_dataset(folder: Path, patients: int, frames_each: int = 4) -> Path:
    """Returns its CSV. Every fifth patient is for testing."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(0), []
    for number in range(patients * frames_each):
        patient, grade = number // frames_each, int(rng.integers(4))
        (folder / f"{number}.jpg").write_bytes(jpeg(mucosa(grade + rng.uniform(-0.3, 0.3), number)))
        rows.append([f"{number}.jpg", grade, f"synthetic-{patient}", "test" if patient % 5 == 4 else "train"])
    (labels := folder / "labels.csv").write_text(
        table_text(["path", "grade", "patient_id", "split"], rows), newline=""
    )
    return labels


def withdrawal(frames: int) -> Iterator[Pixels]:
    """A left-sided colitis: healthy at first, worst near the end, with a moment against the wall."""
    for index in range(frames):
        along, seed = index / frames, 1_000_000 + index
        yield (
            red_out(seed)
            if 0.3 <= along < 0.36
            else mucosa(3 * math.exp(-(((along - 0.78) / 0.24) ** 2)), seed)
        )


def _noise(rng: np.random.Generator, sigma: float) -> np.ndarray:
    """Smooth, with unit variance."""
    coarse = max(round(SIDE / sigma / 2), 3)
    field = cv2.resize(
        rng.standard_normal((coarse, coarse), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )
    return (field - field.mean()) / field.std()


def _paint(wall: np.ndarray, colour: tuple[int, int, int], opacity: np.ndarray) -> None:
    wall += (colour - wall) * opacity.clip(0, 1)[..., None]


def _in_scope(wall: np.ndarray) -> Pixels:
    """An octagonal field of view, with a margin and writing as an endoscope adds them."""
    y, x = np.abs(np.mgrid[:SIDE, :SIDE] - SIDE / 2)
    field = (wall.clip(0, 255) * (x + y < 0.82 * SIDE)[..., None]).astype(np.uint8)
    picture = np.pad(field, ((12, 12), (104, 12), (0, 0)))
    cv2.putText(picture, "SYNTHETIC", (6, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (255, 255, 255))
    return picture
