"""The compact form of a video frame: a baseline JPEG that holds pixels and nothing else."""

import re

import cv2
import numpy as np

from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels

MAX_JPEG_BYTES = 39_000  # leaves room for the stamp and the seal within 40 KB
QUALITIES = 90, 85, 80, 70, 60, 45, 30, 15, 5  # the best that fits is taken

_COMMENT = b"\xff\xfe"
_JFIF = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
# Two quantisation tables, the frame's header, four Huffman tables and the scan's header, with their lengths.
_TABLES = [(0xDB, 67), (0xDB, 67), (0xC0, 17), (0xC4, 31), (0xC4, 181), (0xC4, 31), (0xC4, 181), (0xDA, 12)]
_HEADER = re.compile(
    re.escape(_JFIF)
    + b"".join(
        re.escape(bytes([0xFF, marker]) + length.to_bytes(2)) + b".{%d}" % (length - 2)
        for marker, length in _TABLES
    ),
    re.DOTALL,
)
_MARKER = re.compile(rb"\xff[^\x00]")
_END = b"\xff\xd9"


def compress(pixels: Pixels) -> bytes:
    """A frame as a JPEG, at the best quality that fits the limit."""
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    for quality in QUALITIES:
        _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
        if len(encoded) <= MAX_JPEG_BYTES:
            break
    return encoded.tobytes()


def decompress(jpeg: bytes) -> Pixels:
    pixels = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise InvalidInput("the image cannot be decoded")
    return np.asarray(pixels)


def is_compact(jpeg: bytes) -> bool:
    """Whether a JPEG is laid out as `compress` writes them, which leaves no place for a name or a thumbnail."""
    header = _HEADER.match(jpeg)
    if header is None or len(jpeg) > MAX_JPEG_BYTES:
        return False
    next_marker = _MARKER.search(jpeg, header.end())
    return next_marker is not None and jpeg[next_marker.start() :] == _END


def with_comment(jpeg: bytes, text: bytes) -> bytes:
    """A compact JPEG with a comment spliced in."""
    return _JFIF + _comment(text) + jpeg.removeprefix(_JFIF)


def without_comment(jpeg: bytes, text: bytes) -> bytes:
    """The reverse of `with_comment`."""
    return jpeg.replace(_comment(text), b"", 1)


def _comment(text: bytes) -> bytes:
    length = len(text) + 2  # it counts its own two bytes
    return _COMMENT + length.to_bytes(2) + text
