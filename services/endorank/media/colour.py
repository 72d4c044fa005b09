"""Put right the colours of HD video that names no colour matrix.

HD equipment uses BT.709, but the decoder assumes BT.601. It obeys a named matrix without reporting it.
"""

import io
import re
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from endorank.frames.decoding import Pixels
from endorank.media.probing import probe

MAX_SD_LINES = 576

# By OpenCV's four-letter codes. A codec in none of these groups fixes its matrix, as Motion JPEG does, or
# names it where we cannot see.
_MPEG_CODECS = {"h264", "hevc", "mpg2", "FMP4"}  # MediaInfo reads the matrix in their streams
_PADDING = bytes(4096)  # it gives up on a shorter stream, as of one dark or still frame
_RAW_VIDEO = "\0\0\0\0"
_CODECS_WITHOUT_MATRIX = {
    *("mpg1", "MPG4", "MP42", "MP43", "wmv1", "wmv2", "wmv3", "flv1"),
    *("dvsd", "cfhd", "ffv1", "HFYU", "FFVH", "v210", _RAW_VIDEO),
}
_FRAME_WITHOUT_MATRIX = {
    "VP90": rb"[\x80-\x8f]\x49\x83\x42[\x00-\x1f]",  # a key frame of profile 0, whose color_space is unknown
    "apch": rb"icpf.{16}[\x00\x02]",  # a ProRes frame, whose matrix_coefficients are unspecified
}
_DEAF_TO_CONTAINER = {"hevc", "VP90", "apch"}  # their decoders heed only the stream

_YCBCR_PIXEL_FORMATS = ("I420", "Y41B", "Y42B", "444P", "NV12", "NV21", "YUY2", "UYVY", "Y3")


class Coding(NamedTuple):
    """How a video is encoded, as the decoder reports it."""

    codec: str
    pixel_format: str
    stream_head: bytes  # the codec's own header and the first frame, outside any container


def needs_bt709(stream: BinaryIO, coding: Coding) -> bool:
    """Whether the decoder reads this HD video as BT.601 for lack of a name that it heeds."""
    if not coding.pixel_format.startswith(_YCBCR_PIXEL_FORMATS) or not _stream_leaves_matrix_open(coding):
        return False
    container_matrix = probe(stream).matrix
    if container_matrix is None:
        return True
    return container_matrix == "BT.709" and coding.codec in _DEAF_TO_CONTAINER


def reread_as_bt709(pixels: Pixels) -> Pixels:
    """Convert pixels that were decoded as BT.601 to what BT.709 would have given."""
    return np.asarray(cv2.transform(pixels, _BT601_TO_BT709))


def _stream_leaves_matrix_open(coding: Coding) -> bool:
    if coding.codec in _MPEG_CODECS:
        # Apart from its container, since MediaInfo does not look into the stream of an AVI or a WMV.
        return probe(io.BytesIO(coding.stream_head + _PADDING)).matrix is None
    if pattern := _FRAME_WITHOUT_MATRIX.get(coding.codec):
        return bool(re.search(pattern, coding.stream_head, re.DOTALL))
    return coding.codec in _CODECS_WITHOUT_MATRIX


def _ycbcr_to_rgb(red_weight: float, blue_weight: float) -> np.ndarray:
    """A 3 x 3 matrix, from the weights of red and blue in luma: ITU-R BT.709, section 3."""
    luma = np.array([red_weight, 1 - red_weight - blue_weight, blue_weight])
    blue_difference = ([0, 0, 1] - luma) / (2 - 2 * blue_weight)
    red_difference = ([1, 0, 0] - luma) / (2 - 2 * red_weight)
    return np.linalg.inv([luma, blue_difference, red_difference])


_BT601_TO_BT709 = _ycbcr_to_rgb(0.2126, 0.0722) @ np.linalg.inv(_ycbcr_to_rgb(0.299, 0.114))
