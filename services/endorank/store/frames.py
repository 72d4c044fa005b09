"""Cleaned frames in the object store, each under the hash of its pixels."""

import hashlib
import io
import re
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from PIL import Image

from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.frames.cleaning import Frame, key_of, png_of, stored_pixels
from endorank.frames.decoding import MAX_BYTES, Pixels
from endorank.frames.jpeg import decompress
from endorank.frames.stamps import Stamp, stamp_in
from endorank.store.objects import LAYOUT, Content, Objects

_KEY = re.compile(r"[0-9a-f]{64}")
_SEAL_BYTES = 32


class FrameFile(NamedTuple):
    """A stored frame's bytes, which have been checked against its key."""

    data: bytes
    png_pixels: Pixels | None = None  # checking a PNG decodes it

    @property
    def media_type(self) -> str:
        return "image/jpeg" if self.png_pixels is None else "image/png"

    @property
    def pixels(self) -> Pixels:
        return decompress(self.data) if self.png_pixels is None else self.png_pixels


class FrameStore:
    """Keeps a still as a PNG, and a video frame as a JPEG.

    Checks each frame against its key when it is read, and mends a damaged one when it is put again.
    """

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def put(self, frame: Frame) -> str:
        self.put_all([frame])
        return frame.key

    def put_all(self, frames: Iterable[Frame]) -> None:
        by_key = {frame.key: frame for frame in frames}
        self._objects.ensure(map(_content, by_key.values()))

    def file(self, key: str) -> FrameFile:
        """A frame as it is stored. One that was sent in both forms is damaged only if both are."""
        is_damaged = False
        for suffix, checked in _CHECKS.items():
            try:
                stored = self._objects.get(_name(key, suffix))
            except NotFound:
                continue
            if file := checked(key, stored):
                return file
            is_damaged = True
        if is_damaged:
            raise Damaged(
                f"the stored frame {key} is damaged; send its picture again, or restore it from a backup"
            )
        raise NotFound(f"there is no object {_name(key, 'png')} or .jpg")

    def png(self, key: str) -> bytes:
        file = self.file(key)
        if file.png_pixels is not None:
            return file.data
        stamp = stamp_in(Image.open(io.BytesIO(file.data)).info)
        return png_of(file.pixels, stamp or Stamp())

    def pixels(self, key: str) -> Pixels:
        return self.file(key).pixels

    def image(self, key: str) -> bytes:
        """A stored frame by its key, or an image that someone else put in the bucket, by its name."""
        if _KEY.fullmatch(key):
            return self.file(key).data
        return self._objects.get(key, MAX_BYTES + 1)  # enough for the decoder to refuse a larger one

    def delete(self, key: str) -> None:
        for suffix in _CHECKS:
            self._objects.delete(_name(key, suffix))


def _content(frame: Frame) -> Content:
    suffix = "jpg" if frame.jpeg else "png"

    def make() -> bytes:
        encoded = frame.encoded()
        return encoded + _seal(frame.key, encoded) if frame.jpeg else encoded

    return Content(_name(frame.key, suffix), make, partial(_is_intact, frame.key, suffix))


def _seal(key: str, jpeg: bytes) -> bytes:
    """What follows a stored JPEG, and binds it to its key.

    Its pixels cannot serve as the check: another decoder may round them otherwise.
    """
    return hashlib.sha256(key.encode() + jpeg).digest()


def _checked_jpeg(key: str, stored: bytes) -> FrameFile | None:
    jpeg = stored[:-_SEAL_BYTES]
    return FrameFile(jpeg) if stored.endswith(_seal(key, jpeg)) else None


def _checked_png(key: str, stored: bytes) -> FrameFile | None:
    try:
        pixels = stored_pixels(stored)
    except Exception:  # Pillow raises many types for a damaged file
        return None
    return FrameFile(stored, pixels) if key_of(pixels) == key else None


_CHECKS = {"jpg": _checked_jpeg, "png": _checked_png}  # most frames are of videos


def _is_intact(key: str, suffix: str, stored: bytes) -> bool:
    return _CHECKS[suffix](key, stored) is not None


def _name(key: str, suffix: str) -> str:
    if not _KEY.fullmatch(key):
        raise InvalidInput("a frame's key is 64 hexadecimal digits")
    return f"{LAYOUT}/frames/{key[:2]}/{key}.{suffix}"
