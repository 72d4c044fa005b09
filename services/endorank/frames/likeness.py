"""Tell near-duplicate frames apart from different ones, with no model."""

import cv2
import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels

FINGERPRINT_BYTES = 32
MAX_DIFFERING_BITS = 48  # of 256; unrelated frames differ in about 128


def fingerprint(pixels: Pixels) -> bytes:
    """The signs of the low spatial frequencies of the frame's middle, clear of the field's rim."""
    grey = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (80, 80), interpolation=cv2.INTER_AREA)
    return np.packbits(cv2.dct(grey[8:72, 8:72].astype(np.float32))[:16, :16] > 0).tobytes()


def fingerprint_rows(fingerprints: list[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(fingerprints), np.uint64).reshape(-1, FINGERPRINT_BYTES // 8)


def near_duplicates(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Compares rows of `fingerprint_rows`, with broadcasting."""
    return np.bitwise_count(first ^ second).sum(axis=-1) <= MAX_DIFFERING_BITS
