"""Pictures with more than 8 bits a sample. A 16-bit file often holds 10 or 12, and seldom says so."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

STRIP_PIXELS = 2_100_000
_USUAL_BITS = (1, 8, 10, 12, 16)  # the first is for floats from 0 to 1
_SBIT_CHUNK = re.compile(rb"\0\0\0[\x01-\x04]sBIT(?P<bits>[\x01-\x10])")  # length, name, first channel

Samples = NDArray[np.number]  # [height, width] or [height, width, 3]


def likely_white(samples: Samples) -> float:
    """A guess at the value of white, from one picture."""
    return white_above(peak_of(samples))


def white_above(peak: float) -> float:
    """The top of the smallest usual depth that holds a value."""
    return next((2**bits - 1 for bits in _USUAL_BITS if peak < 2**bits), peak)


def stated_white(file: bytes, samples: Samples) -> float | None:
    """The value of white by a PNG's sBIT chunk, which gives the significant bits. None if it has none."""
    pixels_begin = file.find(b"IDAT")
    if not file.startswith(b"\x89PNG") or pixels_begin < 0:
        return None
    chunk = _SBIT_CHUNK.search(file, endpos=pixels_begin)
    if chunk is None:
        return None
    bits = ord(chunk["bits"])
    # The standard has writers scale such samples up to 16 bits, but not all do. Even a dark picture shows
    # which it is, since scaling leaves its lowest bits all but empty.
    is_scaled_up = peak_of(samples) >= 2**bits or bool((samples % 2 ** (16 - bits) <= 1).all())
    return 2**16 - 1 if is_scaled_up else 2**bits - 1


def to_eight_bits(samples: Samples, white: float) -> NDArray[np.uint8]:
    scaled = np.empty(samples.shape, np.uint8)
    for rows in strips(*samples.shape[:2]):
        scaled[rows] = np.rint(_finite(samples[rows]) * (255 / white)).clip(0, 255)
    return scaled


def strips(height: int, width: int) -> Iterator[slice]:
    """Runs of rows. A large picture is converted strip by strip, since each step makes a copy."""
    rows = max(STRIP_PIXELS // width, 1)
    return (slice(top, min(top + rows, height)) for top in range(0, height, rows))


def peak_of(samples: Samples) -> float:
    return max(float(_finite(samples[rows]).max()) for rows in strips(*samples.shape[:2]))


def _finite(samples: Samples) -> NDArray[np.float32]:
    return np.nan_to_num(samples.astype(np.float32), posinf=0).clip(0, None)
