"""The pictures in a DICOM file, one at a time."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels.utils import get_expected_length

from endorank.errors import InvalidInput
from endorank.frames.decoding import check_size
from endorank.media.containers import whole_container
from endorank.media.dicom_frames import NATIVE_SYNTAXES, STILL_SYNTAXES, decode_frame, in_srgb
from endorank.media.fragments import count_jpeg_images, find_fragments, joined_fragments
from endorank.media.header import damage_explained
from endorank.media.pixel_tags import PixelTags
from endorank.media.sampling import Picture, Sampler
from endorank.media.streams import read_at, size_of
from endorank.media.video import video_pictures

READABLE_SYNTAXES = {*STILL_SYNTAXES, *uid.MPEGTransferSyntaxes}
_PIXEL_DATA_TAGS = (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10")  # in either byte order


def dicom_pictures(file: BinaryIO, pixel_tags: PixelTags) -> "DicomVideo | DicomFrames":
    """A reader for a DICOM file's pictures. Making it checks that the file is whole, but decodes nothing."""
    with damage_explained():
        syntax = pixel_tags.syntax
        if syntax not in READABLE_SYNTAXES:
            raise InvalidInput(f"the transfer syntax {syntax.name} is not supported")
        tags, body = pixel_tags.load(file)
        pixel_vr, length = _enter_pixel_data(body, syntax)
        check_size(tags.Columns, tags.Rows)
        if syntax in uid.MPEGTransferSyntaxes:
            return DicomVideo(body, tags)
        return DicomFrames(body, tags, syntax, pixel_vr, length)


class DicomVideo:
    """Pixel data that is an MPEG-2, H.264 or HEVC stream."""

    is_video = True

    def __init__(self, file: BinaryIO, tags: Dataset) -> None:
        self._stream = joined_fragments(file, find_fragments(file))
        whole_container(self._stream)
        self._profile = tags.get("ICCProfile")
        stated = _stated_count(tags)
        self._count = stated if stated > 1 else None  # recorders that do not count write 1
        self._period = None
        with suppress(InvalidInput):  # the stream has times of its own
            self._period = _frame_seconds(tags)

    def expected_count(self, fps: float) -> int | None:
        if self._count is None or self._period is None:
            return None
        return _sampled_count(self._count, self._period, fps)

    def pictures(self, fps: float) -> Iterator[Picture]:
        for picture in video_pictures(self._stream, fps, self._count, self._period):
            if self._profile:
                picture = replace(picture, pixels=in_srgb(picture.pixels, self._profile))
            yield picture


class DicomFrames:
    """Pixel data in which each frame stands alone: a still, several stills, or a cine loop."""

    def __init__(self, file: BinaryIO, tags: Dataset, syntax: uid.UID, pixel_vr: str, length: int) -> None:
        self._file = file
        self._tags = tags
        self._syntax = syntax
        self._pixel_vr = pixel_vr
        self._start = file.tell()
        stated = _stated_count(tags)
        tags.pop("NumberOfFrames", None)  # from here on, the tags describe one frame
        if syntax in NATIVE_SYNTAXES:
            self._check_native_length(length, stated)
            self._count = stated
        else:
            self._count = self._count_compressed_frames(stated)
        self._period = _frame_seconds(tags) if self._count > 1 else None

    @property
    def is_video(self) -> bool:
        return self._period is not None

    def expected_count(self, fps: float) -> int:
        if self._period is None:
            return self._count
        return _sampled_count(self._count, self._period, fps)

    def pictures(self, fps: float) -> Iterator[Picture]:
        sampler = Sampler(fps)
        with damage_explained():
            timed_frames = zip(self._times(), self._frames(), strict=True)
            for number, (seconds, data) in enumerate(timed_frames, start=1):
                if seconds is None or sampler.takes(seconds):
                    pixels = decode_frame(data, self._tags, self._syntax, self._pixel_vr)
                    yield Picture(pixels, number, seconds)

    def _check_native_length(self, length: int, stated: int) -> None:
        frame_bytes = get_expected_length(self._tags)
        present = min(length, size_of(self._file) - self._start)
        held, left_over = divmod(present, frame_bytes)
        if held < stated:
            raise InvalidInput("the DICOM file is truncated")
        # The size or the depth could be what is wrong, so the further frames are not simply read.
        padding = 1
        if held > stated and left_over <= padding < frame_bytes:
            raise InvalidInput(f"NumberOfFrames says {stated}, but there is pixel data for {held} frames")

    def _count_compressed_frames(self, stated: int) -> int:
        """Count the frames. Any beyond the stated number count too, since the codec marks each start."""
        fragments = find_fragments(self._file)
        if len(fragments) < stated:
            raise InvalidInput(f"the DICOM file is truncated: it has fewer than {stated} frames")
        if self._syntax == uid.RLELossless:  # always one fragment a frame
            return len(fragments)
        return max(stated, count_jpeg_images(self._file, fragments))

    def _times(self) -> list[float] | list[None]:
        if self._period is None:
            return [None] * self._count
        even_steps = [0] + [1000 * self._period] * (self._count - 1)
        steps = _numbers(self._tags, "FrameTimeVector") or even_steps
        if len(steps) != self._count:
            raise InvalidInput(f"FrameTimeVector has {len(steps)} times for {self._count} frames")
        milliseconds = accumulate(max(step, 0) for step in steps)
        return [round(total / 1000, 3) for total in milliseconds]

    def _frames(self) -> Iterator[bytes]:
        self._file.seek(self._start)
        if self._syntax not in NATIVE_SYNTAXES:
            return generate_frames(self._file, number_of_frames=self._count)
        frame_bytes = get_expected_length(self._tags)
        return (self._file.read(frame_bytes) for _ in range(self._count))


def _enter_pixel_data(file: BinaryIO, syntax: uid.UID) -> tuple[str, int]:
    """Moves the file to the value of PixelData, and returns its VR and its stated length."""
    start = file.tell()
    head = read_at(file, start, 12)
    if head[:4] not in _PIXEL_DATA_TAGS:
        raise InvalidInput("the DICOM file is truncated: it has no pixel data")
    # Some files are implicit VR whatever their syntax says. These bytes cannot begin a length, which is even.
    is_explicit = head[4:6] in (b"OB", b"OW", b"UN")
    length_start = 8 if is_explicit else 4
    length = read_at(file, start + length_start, 4)
    vr = "OW" if head[4:6] == b"OW" else "OB"
    return vr, int.from_bytes(length, "little" if syntax.is_little_endian else "big")


def _stated_count(tags: Dataset) -> int:
    return int(max(_number(tags, "NumberOfFrames"), 1))


def _frame_seconds(tags: Dataset) -> float | None:
    """The time from one frame to the next, by the first tag that gives it."""
    if milliseconds := _number(tags, "FrameTime") or _number(tags, "FrameTimeVector"):
        seconds = milliseconds / 1000
    elif rate := _number(tags, "CineRate") or _number(tags, "RecommendedDisplayFrameRate"):
        seconds = 1 / rate
    else:
        return None
    return seconds if 0 < seconds < math.inf else None


def _sampled_count(count: int, period: float, fps: float) -> int:
    return min(math.ceil(count * period * fps), count)


def _number(tags: Dataset, keyword: str) -> float:
    """The tag's value, the mean of its values, or 0 if it has none."""
    return float(np.mean(_numbers(tags, keyword) or 0))


def _numbers(tags: Dataset, keyword: str) -> list[float]:
    try:
        return [float(value) for value in np.atleast_1d(tags.get(keyword) or [])]
    except ValueError:
        raise InvalidInput(f"the DICOM tag {keyword} is not a number") from None
