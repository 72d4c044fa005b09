"""Connections to live video: an RTSP stream, a capture device, or a pipe."""

import io
import re
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import cv2

from endorank.errors import InvalidInput
from endorank.frames.decoding import check_size
from endorank.media.colour import MAX_SD_LINES
from endorank.media.containers import HEAD_BYTES, container_of
from endorank.media.video import (
    four_letters,
    frame_size,
    frame_times,
    grab_past_damage,
    is_misread_as_bt601,
    packets_are_misread,
)

OPEN_SECONDS = 10  # opening waits for a key frame
SILENT_SECONDS = 5  # a stream that sends nothing for so long is lost
_DECODER_THREADS = 2  # each but the first adds a frame of delay
_DEVICE_SIZE = (1920, 1080)  # a device gives the nearest that it has; unasked, OpenCV takes 640 x 480
_DEVICE_YCBCR = {"YUYV", "YUY2", "UYVY", "NV12", "NV21", "YU12", "YV12"}
_MAX_HEAD_BYTES = 32 * 2**20  # holds a first frame of any size
_BAD_PIPE = "it is damaged, its codec is unknown, or it is an MP4 that is not fragmented"


class Connection(NamedTuple):
    """An open source."""

    capture: cv2.VideoCapture
    times: Iterator[float]  # grabs each frame, and gives its seconds by the source's own clock
    is_misread: Callable[[], bool]  # as BT.601; known once a frame is grabbed


class Feed(NamedTuple):
    """A source of live video."""

    name: str  # for messages, so it has no part of an address: any part may hold a password
    connect: Callable[[], Connection]
    can_return: bool  # once it has ended


def feed_of(source: str) -> Feed:
    """The feed that a user names: rtsp://..., a device's number or path, or - for standard input."""
    if source == "-":
        if sys.stdin.isatty():
            raise InvalidInput("standard input is a terminal; pipe video into it")
        # Unbuffered, so that a read gives what has come, and does not wait for more.
        return piped(open(sys.stdin.fileno(), "rb", buffering=0, closefd=False))
    if address := re.fullmatch(r"(?i:rtsp)://(.+)", source):
        return Feed("the RTSP stream", partial(_connect_rtsp, f"rtsp://{address[1]}"), can_return=True)
    if re.fullmatch(r"[0-9]{1,2}|/dev/(video[0-9]+|v4l/.+)", source):
        return Feed(f"capture device {source}", partial(_connect_device, source), can_return=True)
    raise InvalidInput(
        "the source must be rtsp://HOST/PATH, a capture device such as 0 or /dev/video0, or - for standard "
        "input; for a file, use `endorank score`"
    )


def piped(pipe: BinaryIO) -> Feed:
    """The feed of a video's bytes as they are written."""
    return Feed("the input", partial(_connect_pipe, pipe), can_return=False)


def _connect_rtsp(address: str) -> Connection:
    # Only undecoded packets tell the colour matrix. They are read first, since an encoder may serve one client.
    packets = _open_rtsp(address, cv2.CAP_PROP_FORMAT, -1)
    is_misread = packets_are_misread(packets, container=io.BytesIO())
    packets.release()
    capture = _open_rtsp(address, cv2.CAP_PROP_N_THREADS, _DECODER_THREADS)
    return Connection(capture, frame_times(capture, capture.grab), lambda: is_misread)


def _open_rtsp(address: str, *options: int) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, [*_timeouts(OPEN_SECONDS, SILENT_SECONDS), *options])
    _check_open(
        capture, "the RTSP stream cannot be opened: check its address and password, and that it is being sent"
    )
    return capture


def _connect_device(device: str) -> Connection:
    capture = cv2.VideoCapture(int(device)) if device.isdecimal() else cv2.VideoCapture(device, cv2.CAP_V4L2)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, _DEVICE_SIZE[0])
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, _DEVICE_SIZE[1])
    _check_open(
        capture, f"capture device {device} cannot be opened: it is absent, in use, or not this user's"
    )
    is_hd = min(frame_size(capture)) > MAX_SD_LINES
    is_misread = is_hd and four_letters(capture, cv2.CAP_PROP_FOURCC) in _DEVICE_YCBCR
    times = (time.monotonic() for _ in iter(capture.grab, False))  # not every driver stamps its frames
    return Connection(capture, times, lambda: is_misread)


def _connect_pipe(pipe: BinaryIO) -> Connection:
    reader: Any = _PipeReader(pipe)
    # As for a file, FFmpeg gets only known containers: a playlist would send it to other files and addresses.
    if container_of(bytes(reader.head)) is None:
        raise InvalidInput("the input is empty, or is not video that can be piped, such as MPEG-TS or MKV")
    never = _timeouts(0, 0)  # the writer may pause, and a pipe cannot be opened again
    capture = cv2.VideoCapture(reader, cv2.CAP_FFMPEG, [*never, cv2.CAP_PROP_N_THREADS, _DECODER_THREADS])
    _check_open(capture, f"the input cannot be opened: {_BAD_PIPE}")

    def times() -> Iterator[float]:
        yield from frame_times(capture, partial(grab_past_damage, capture))
        if not reader.has_ended:
            raise InvalidInput(f"the input cannot be read to its end: {_BAD_PIPE}")

    return Connection(capture, times(), lambda: is_misread_as_bt601(io.BytesIO(reader.head)))


def _timeouts(open_seconds: int, read_seconds: int) -> list[int]:
    return [
        *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 1000 * open_seconds),
        *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * read_seconds),
    ]


def _check_open(capture: cv2.VideoCapture, complaint: str) -> None:
    if not capture.isOpened():
        raise InvalidInput(complaint)
    check_size(*frame_size(capture))


class _PipeReader(io.BufferedIOBase):
    """A pipe for the decoder. It keeps its first bytes, which tell the container and the colour matrix."""

    def __init__(self, pipe: BinaryIO) -> None:
        self.head = bytearray()
        self.has_ended = False
        self._pipe = pipe
        while len(self.head) < HEAD_BYTES and not self.has_ended:
            self._read_pipe(HEAD_BYTES)
        self._read_ahead = io.BytesIO(self.head)

    def read(self, size: int | None = -1) -> bytes:
        return self._read_ahead.read(size) or self._read_pipe(size or -1)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return -1

    def _read_pipe(self, size: int) -> bytes:
        data = self._pipe.read(size)
        self.has_ended = not data
        if len(self.head) < _MAX_HEAD_BYTES:
            self.head += data
        return data
