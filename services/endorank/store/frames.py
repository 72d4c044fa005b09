"""Cleaned frames in the object store, each under the hash of its pixels."""

import re

from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, stored_pixels
from endorank.frames.decoding import MAX_BYTES, Pixels
from endorank.store.objects import LAYOUT, Objects

_KEY = re.compile(r"[0-9a-f]{64}")


class FrameStore:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def put(self, frame: Frame) -> str:
        if not self._objects.exists(name := _name(frame.key)):
            self._objects.put(name, frame.png())
        return frame.key

    def png(self, key: str) -> bytes:
        return self._objects.get(_name(key))

    def pixels(self, key: str) -> Pixels:
        return stored_pixels(self.png(key))

    def delete(self, key: str) -> None:
        self._objects.delete(_name(key))

    def image(self, key: str) -> bytes:
        """A stored frame by its key, or an image that someone else put in the bucket, by its name."""
        # One byte past the limit is enough for the decoder to refuse it.
        return self._objects.get(_name(key) if _KEY.fullmatch(key) else key, MAX_BYTES + 1)


def _name(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InvalidInput("a frame's key is 64 hexadecimal digits")
    return f"{LAYOUT}/frames/{key[:2]}/{key}.png"
