"""A video's frames, read as a stream."""

import io
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import cv2
import numpy as np

from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels, check_size
from endorank.media.colour import MAX_SD_LINES, Coding, needs_bt709, reread_as_bt709
from endorank.media.containers import ends_abruptly, whole_container
from endorank.media.probing import probe
from endorank.media.sampling import Picture, Sampler

MAX_JITTER_SECONDS = 0.5  # a clock that goes back further was reset
COMBED = 1.15  # neighbouring lines differ this much more than lines of one field; in one exposure, less
_DEFAULT_RATE = 25  # frames a second
_MAX_CREDIBLE_FRAMES = 2**24
_DECODER_THREADS = 4  # each holds frames of its own
_PACKETS_TRIED_AFTER_THE_END = 1000

# Failures are raised, so the decoder need not print them.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def expected_video_count(stream: BinaryIO, fps: float) -> int | None:
    """How many frames will be sampled, if the video's header tells."""
    whole_container(stream)
    capture = _open(stream)
    count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
    rate = capture.get(cv2.CAP_PROP_FPS)
    if not (0 < count < _MAX_CREDIBLE_FRAMES and rate > 0):
        return None
    return math.ceil(count * min(fps / rate, 1))


def video_pictures(
    stream: BinaryIO, fps: float, frame_count: int | None = None, frame_seconds: float | None = None
) -> Iterator[Picture]:
    """Decode a video, and yield up to `fps` pictures from each second. Raises if it is damaged.

    `frame_count` and `frame_seconds` are what a DICOM header says of the stream.
    """
    container = whole_container(stream)
    misread = is_misread_as_bt601(stream)
    capture = _open(stream)
    sampler = Sampler(fps)
    number = 0
    for number, seconds in enumerate(frame_times(capture, capture.grab, frame_seconds), start=1):
        if not sampler.takes(seconds):
            continue
        yield grabbed_picture(capture, misread, number, seconds)

    if number == 0 or grab_past_damage(capture):
        raise InvalidInput(f"the video is damaged at frame {number + 1}")
    _check_complete(stream, container, number, frame_count)


def grabbed_picture(capture: cv2.VideoCapture, misread: bool, number: int, seconds: float) -> Picture:
    """The frame that was grabbed last, as one exposure in true colours."""
    decoded, bgr = capture.retrieve()
    if not decoded:
        raise InvalidInput(f"the video is damaged at frame {number}")
    pixels = _one_exposure(np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)))
    if misread:
        pixels = reread_as_bt709(pixels)
    return Picture(pixels, number, round(seconds, 3))


def grab_past_damage(capture: cv2.VideoCapture) -> bool:
    """Grab a frame, if any is left. The decoder reports a bad packet as it does the end, but then goes on."""
    return any(capture.grab() for _ in range(_PACKETS_TRIED_AFTER_THE_END))


class _TolerantOfBadSeeks(io.BufferedIOBase):
    """A damaged index sends the decoder to impossible positions, and OpenCV crashes if a seek raises."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        # Not wrapped in a method, which Ctrl-C would interrupt with the same effect.
        self.read = stream.read  # type: ignore[method-assign, assignment]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, OverflowError, ValueError):
            return -1


def _open(stream: BinaryIO, *options: int) -> cv2.VideoCapture:
    """Open a decoder on a stream. FFmpeg would take some file names for addresses or patterns."""
    stream.seek(0)
    reader: Any = _TolerantOfBadSeeks(stream)
    capture = cv2.VideoCapture(reader, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, _DECODER_THREADS, *options])
    if not capture.isOpened():
        raise InvalidInput("the video cannot be opened: it is truncated or damaged, or its codec is unknown")
    check_size(*frame_size(capture))
    return capture


def frame_size(capture: cv2.VideoCapture) -> tuple[int, int]:
    return int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))


def _check_complete(stream: BinaryIO, container: str, decoded: int, stated: int | None) -> None:
    """Raises if too few frames were decoded. `stated` is a DICOM header's count."""
    is_suspect = ends_abruptly(stream, container)
    if stated is not None:
        expected = stated
        opening_b_frames = min(2, stated // 20)  # they refer to a frame before the start, and are dropped
        miscounted = 0 if is_suspect else 1  # as when a count is derived from the duration
        slack = max(opening_b_frames, miscounted)
    elif is_suspect:  # a container's count is an estimate, so it decides only in doubt
        expected = int(_open(stream).get(cv2.CAP_PROP_FRAME_COUNT))
        slack = 0
    else:
        return
    if decoded < expected - slack and container == "MP4":
        expected = _less_hidden_frames(stream, expected)
    if decoded < expected - slack:
        raise InvalidInput(f"the video is truncated: it has {decoded} of {expected} frames")


def _less_hidden_frames(stream: BinaryIO, count: int) -> int:
    """A count of an MP4's frames may include those that its edit list hides."""
    trim = probe(stream).trim
    if trim is None:
        return count
    not_stored = max(count - trim.stored, 0)
    return min(count, trim.shown) + not_stored


def is_misread_as_bt601(stream: BinaryIO) -> bool:
    packets = _open(stream, cv2.CAP_PROP_FORMAT, -1)  # undecoded
    return packets_are_misread(packets, stream)


def packets_are_misread(packets: cv2.VideoCapture, container: BinaryIO) -> bool:
    """Whether a decoder takes this video for BT.601 though it is BT.709. `packets` gives it undecoded."""
    if min(frame_size(packets)) <= MAX_SD_LINES:
        return False
    _, first_frame = packets.read()
    _, codec_header = packets.retrieve(flag=int(packets.get(cv2.CAP_PROP_CODEC_EXTRADATA_INDEX)))
    coding = Coding(
        codec=four_letters(packets, cv2.CAP_PROP_FOURCC),
        pixel_format=four_letters(packets, cv2.CAP_PROP_CODEC_PIXEL_FORMAT),
        stream_head=b"".join(part.tobytes() for part in (codec_header, first_frame) if part is not None),
    )
    return needs_bt709(container, coding)


def four_letters(capture: cv2.VideoCapture, property_id: int) -> str:
    code = int(capture.get(property_id)) % 2**32
    return code.to_bytes(4, "little").decode("latin-1")


def frame_times(
    capture: cv2.VideoCapture, grab: Callable[[], bool], frame_seconds: float | None = None
) -> Iterator[float]:
    """Advances the decoder with `grab`, and gives each frame's time from the first.

    A frame whose time stamp is missing or goes back comes one period after its neighbour.
    """
    rate = capture.get(cv2.CAP_PROP_FPS)
    if not 0 < rate < math.inf:
        rate = _DEFAULT_RATE
    period = frame_seconds or 1 / rate
    seconds = -period
    origin = None  # the stamp that stands for time 0
    while grab():
        stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        is_stamped = stamp != 0
        if origin is None or (is_stamped and stamp - origin < seconds - MAX_JITTER_SECONDS):
            origin = stamp - (seconds + period)
        if is_stamped and stamp - origin > seconds:
            seconds = stamp - origin
        else:
            seconds += period
        yield seconds


def _one_exposure(pixels: Pixels) -> Pixels:
    """An interlaced frame holds two moments. If they differ, keep one. Recorders' flags are not to be trusted."""
    height, width, _ = pixels.shape
    if height < 4:
        return pixels
    green = pixels[:, ::8, 1].astype(np.int16)  # every eighth column is enough
    between_fields = np.abs(green[1:] - green[:-1]).mean()
    within_field = np.abs(green[2:] - green[:-2]).mean()
    if between_fields <= COMBED * within_field:
        return pixels
    top_field = pixels[::2]
    return np.asarray(cv2.resize(top_field, (width, height), interpolation=cv2.INTER_LINEAR))
