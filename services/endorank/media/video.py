"""A video's frames, read as a stream."""

import math
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import cv2
import numpy as np

from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels, check_size
from endorank.media.colour import REREAD_AS_BT709, names_matrix
from endorank.media.containers import container_names_matrix, ends_abruptly, whole_container
from endorank.media.sampling import Picture, Sampler

MAX_SD_LINES = 576
MAX_JITTER_SECONDS = 0.5  # a clock that goes back further was reset
COMBED = 1.15  # neighbouring lines differ this much more than lines of one field; in one exposure, less

# Failures are raised, so the decoder need not print them.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def expected_video_count(stream: BinaryIO, fps: float) -> int | None:
    """Of the frames that are sampled, as far as the header tells."""
    whole_container(stream)
    capture = _open(stream)
    count, rate = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
    return math.ceil(count * min(fps / rate, 1)) if 0 < count < 2**24 and rate > 0 else None


def video_pictures(
    stream: BinaryIO, fps: float, frame_count: int = 0, frame_seconds: float | None = None
) -> Iterator[Picture]:
    """`frame_count` and `frame_seconds` are what a DICOM header says of the stream."""
    container = whole_container(stream)
    untagged, slack = _is_untagged(stream, container), min(2, frame_count // 20)  # for opening B-frames
    # A container's count is an estimate, so it decides only where the ending is suspect.
    if not frame_count and ends_abruptly(stream, container):
        frame_count = int(_open(stream).get(cv2.CAP_PROP_FRAME_COUNT))
    capture, sampler, number = _open(stream), Sampler(fps), 0
    for number, seconds in enumerate(_times(capture, frame_seconds), start=1):
        if sampler.takes(seconds):
            decoded, bgr = capture.retrieve()
            if not decoded:
                raise InvalidInput(f"the video is damaged at frame {number}")
            pixels = _one_exposure(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)))
            if untagged and min(pixels.shape[:2]) > MAX_SD_LINES:
                pixels = np.asarray(cv2.transform(pixels, REREAD_AS_BT709))
            yield Picture(pixels, number, round(seconds, 3))
    # The decoder reports a bad packet as it does the end, but then goes on.
    if not number or any(capture.grab() for _ in range(1000)):
        raise InvalidInput(f"the video is damaged at frame {number + 1}")
    if number < frame_count - slack:
        raise InvalidInput(f"the video is truncated: it has {number} of {frame_count} frames")


def _open(stream: Any, *options: int) -> cv2.VideoCapture:
    """From a stream, since FFmpeg would take some file names for addresses or patterns."""
    stream.seek(0)
    # Each thread holds frames of its own.
    capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 4, *options])
    if not capture.isOpened():
        raise InvalidInput("the video cannot be opened: it is truncated or damaged, or its codec is unknown")
    check_size(int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    return capture


def _is_untagged(stream: BinaryIO, container: str) -> bool:
    """The decoder then assumes BT.601, though HD equipment uses BT.709."""
    packets = _open(stream, cv2.CAP_PROP_FORMAT, -1)
    codec = (int(packets.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").decode("latin-1")
    first = packets.read()[1]
    extra = packets.retrieve(flag=int(packets.get(cv2.CAP_PROP_CODEC_EXTRADATA_INDEX)))[1]
    header = b"".join(part.tobytes() for part in (first, extra) if part is not None)
    # The HEVC decoder heeds only its own header.
    return not (
        names_matrix(codec, header) or (codec != "hevc" and container_names_matrix(stream, container))
    )


def _times(capture: cv2.VideoCapture, frame_seconds: float | None) -> Iterator[float]:
    """Advances the decoder. A frame whose time stamp is missing or goes back follows its neighbour."""
    rate = capture.get(cv2.CAP_PROP_FPS)
    period = frame_seconds or (1 / rate if 0 < rate < math.inf else 1 / 25)
    seconds, origin = -period, None
    while capture.grab():
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if origin is None or (stamp and stamp - origin < seconds - MAX_JITTER_SECONDS):
            origin = stamp - (seconds + period)
        seconds = stamp - origin if stamp and stamp - origin > seconds else seconds + period
        yield seconds


def _one_exposure(pixels: Pixels) -> Pixels:
    """An interlaced frame holds two moments. If they differ, keep one. Recorders' flags are not to be trusted."""
    green = pixels[:, ::8, 1].astype(np.int16)
    if (
        len(green) < 4
        or np.abs(green[1:] - green[:-1]).mean() <= COMBED * np.abs(green[2:] - green[:-2]).mean()
    ):
        return pixels
    return np.asarray(cv2.resize(pixels[::2], pixels.shape[1::-1], interpolation=cv2.INTER_LINEAR))
