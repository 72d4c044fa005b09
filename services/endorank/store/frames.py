"""Cleaned frames in the object store, each under the hash of its pixels."""

import re
from collections.abc import Iterable
from functools import partial

from endorank.errors import Damaged, InvalidInput
from endorank.frames.cleaning import Frame, key_of, stored_pixels
from endorank.frames.decoding import MAX_BYTES, Pixels
from endorank.store.objects import LAYOUT, Content, Objects

_KEY = re.compile(r"[0-9a-f]{64}")


class FrameStore:
    """Checks each frame against its key when it is read, and mends a damaged one when it is put again."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def put(self, frame: Frame) -> str:
        self.put_all([frame])
        return frame.key

    def put_all(self, frames: Iterable[Frame]) -> None:
        by_key = {frame.key: frame for frame in frames}
        self._objects.ensure(
            Content(_name(key), frame.png, partial(_is_intact, key)) for key, frame in by_key.items()
        )

    def png(self, key: str) -> bytes:
        png = self._objects.get(_name(key))
        _checked_pixels(key, png)
        return png

    def pixels(self, key: str) -> Pixels:
        return _checked_pixels(key, self._objects.get(_name(key)))

    def image(self, key: str) -> bytes:
        """A stored frame by its key, or an image that someone else put in the bucket, by its name."""
        if _KEY.fullmatch(key):
            return self.png(key)
        return self._objects.get(key, MAX_BYTES + 1)  # enough for the decoder to refuse a larger one

    def delete(self, key: str) -> None:
        self._objects.delete(_name(key))


def _checked_pixels(key: str, png: bytes) -> Pixels:
    try:
        pixels = stored_pixels(png)
    except Exception:  # Pillow raises many types for a damaged file
        pixels = None
    if pixels is None or key_of(pixels) != key:
        raise Damaged(
            f"the stored frame {key} is damaged; send its picture again, or restore it from a backup"
        )
    return pixels


def _is_intact(key: str, png: bytes) -> bool:
    try:
        _checked_pixels(key, png)
    except Damaged:
        return False
    return True


def _name(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InvalidInput("a frame's key is 64 hexadecimal digits")
    return f"{LAYOUT}/frames/{key[:2]}/{key}.png"
