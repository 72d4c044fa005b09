"""The pictures in a DICOM file, one at a time."""

import io
import math
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length

from endorank.errors import InvalidInput
from endorank.frames.decoding import Pixels, check_size, rgb_pixels
from endorank.media.containers import whole_container
from endorank.media.fragments import find_fragments, joined_fragments
from endorank.media.header import damage_explained, read_tags
from endorank.media.sampling import Picture, Sampler
from endorank.media.video import video_pictures

_NATIVE = {uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian}
_JPEG = {uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit}
# Named, so that pixels do not depend on what else is installed.
_PLUGINS = {
    uid.RLELossless: "pydicom",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLSLossless: "pyjpegls",
    uid.JPEGLSNearLossless: "pyjpegls",
    uid.JPEG2000Lossless: "pillow",
    uid.JPEG2000: "pillow",
}
READABLE_SYNTAXES = {*_NATIVE, *_JPEG, *_PLUGINS, *uid.MPEGTransferSyntaxes}


class DicomPictures:
    """Making one checks that the file is whole, and decodes nothing."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._tags = file, read_tags(file)
        with damage_explained():
            self.syntax = self._tags.file_meta.TransferSyntaxUID
            if self.syntax not in READABLE_SYNTAXES:
                raise InvalidInput(f"the transfer syntax {self.syntax.name} is not supported")
            length = self._enter_pixel_data()
            check_size(self._tags.Columns, self._tags.Rows)
            self._count = max(int(self._tags.get("NumberOfFrames") or 1), 1)
            self._start = file.tell()
            if self.syntax in uid.MPEGTransferSyntaxes:
                whole_container(joined_fragments(file))
            elif self.syntax in _NATIVE:
                if min(length, file.seek(0, io.SEEK_END) - self._start) < get_expected_length(self._tags):
                    raise InvalidInput("the DICOM file is truncated")
            elif len(find_fragments(file)) < self._count:
                raise InvalidInput(f"the DICOM file is truncated: it has fewer than {self._count} frames")
            self._period = self._frame_seconds()

    @property
    def is_video(self) -> bool:
        return self.syntax in uid.MPEGTransferSyntaxes or (self._count > 1 and self._period is not None)

    def expected_count(self, fps: float) -> int | None:
        if self.is_video:
            known = self._period and self._count > 1
            return min(math.ceil(self._count * (self._period or 0) * fps), self._count) if known else None
        return self._count

    def pictures(self, fps: float) -> Iterator[Picture]:
        self._file.seek(self._start)
        if self.syntax in uid.MPEGTransferSyntaxes:
            stated = self._count if self._count > 1 else 0  # recorders that do not count write 1
            yield from video_pictures(joined_fragments(self._file), fps, stated, self._period)
            return
        sampler = Sampler(fps)
        with damage_explained():
            for number, (seconds, data) in enumerate(
                zip(self._times(), self._frames(), strict=True), start=1
            ):
                if seconds is None or sampler.takes(seconds):
                    yield Picture(self._decode(data), number, seconds)

    def _enter_pixel_data(self) -> int:
        """Returns its stated length."""
        head = self._file.read(8 if self.syntax.is_implicit_VR else 12)
        if head[:4] not in (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"):
            raise InvalidInput("the DICOM file is truncated: it has no pixel data")
        self._swapped = not self.syntax.is_little_endian and head[4:6] == b"OW"
        return int.from_bytes(head[-4:], "little" if self.syntax.is_little_endian else "big")

    def _frame_seconds(self) -> float | None:
        tags = self._tags
        rate = float(tags.get("CineRate") or tags.get("RecommendedDisplayFrameRate") or math.inf)
        steps = np.atleast_1d(tags.get("FrameTimeVector") or 0).astype(float)
        seconds = float(tags.get("FrameTime") or steps.mean()) / 1000 or 1 / rate
        return seconds if 0 < seconds < math.inf else None

    def _times(self) -> Iterator[float | None]:
        if not self.is_video or self._period is None:
            return (None for _ in range(self._count))
        steps = self._tags.get("FrameTimeVector") or [0] + [1000 * self._period] * (self._count - 1)
        return (round(total / 1000, 3) for total in accumulate(max(float(step), 0) for step in steps))

    def _frames(self) -> Iterator[bytes]:
        if self.syntax in _NATIVE:
            return (
                self._file.read(get_expected_length(self._tags) // self._count) for _ in range(self._count)
            )
        return generate_frames(self._file, number_of_frames=self._count)

    def _decode(self, data: bytes) -> Pixels:
        tags = self._tags
        if self.syntax in _JPEG:  # the JPEG knows its own colours and layout; the tags are often wrong
            image = Image.open(io.BytesIO(data), formats=["JPEG"])
            check_size(*image.size)
            samples, bits = rgb_pixels(image), 8
        else:
            options = as_pixel_options(tags, number_of_frames=1, pixel_keyword="PixelData")
            options["pixel_vr"] = "OW" if self._swapped else "OB"
            options.pop("extended_offsets", None)
            samples, _ = get_decoder(self.syntax).as_array(
                data if self.syntax in _NATIVE else encapsulate([data]),
                decoding_plugin=_PLUGINS.get(self.syntax, ""),
                **options,
            )
            bits = tags.BitsStored
        if tags.PhotometricInterpretation == "PALETTE COLOR":
            samples = apply_color_lut(samples, tags)[..., :3]
            bits = 8 * samples.itemsize
        if samples.dtype != np.uint8 or bits != 8:
            samples = np.rint(samples * (255 / (2**bits - 1))).clip(0, 255).astype(np.uint8)
        if tags.PhotometricInterpretation == "MONOCHROME1":
            samples = 255 - samples
        return rgb_pixels(Image.fromarray(samples))
