"""Tell near-duplicate frames apart from different ones, with no model."""

import cv2
import numpy as np
from numpy.typing import NDArray

from endorank.frames.decoding import Pixels

FINGERPRINT_BYTES = 32
MAX_DIFFERING_BITS = 48  # of 256; unrelated frames differ in about 128
_SIDE = 80
_MIDDLE = slice(8, 72)
_FREQUENCIES = 16  # in each direction


def fingerprint(pixels: Pixels) -> bytes:
    """A perceptual hash: the signs of the low spatial frequencies of the frame's middle, clear of its rim."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    spectrum = cv2.dct(small[_MIDDLE, _MIDDLE].astype(np.float32))
    return np.packbits(spectrum[:_FREQUENCIES, :_FREQUENCIES] > 0).tobytes()


def fingerprint_rows(fingerprints: list[bytes]) -> NDArray[np.uint64]:
    """Fingerprints as an array, [frames, 4]."""
    return np.frombuffer(b"".join(fingerprints), np.uint64).reshape(-1, FINGERPRINT_BYTES // 8)


def near_duplicates(first: NDArray[np.uint64], second: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Whether rows of `fingerprint_rows` are close in Hamming distance. The two arrays are broadcast."""
    return np.bitwise_count(first ^ second).sum(axis=-1) <= MAX_DIFFERING_BITS
