"""Cleaned frames in the object store, each under the hash of its pixels."""

import re
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, stored_pixels
from endorank.frames.decoding import MAX_BYTES, Pixels
from endorank.store.objects import LAYOUT, Objects
from endorank.store.schema import arriving_frames, pool, study_frames

_KEY = re.compile(r"[0-9a-f]{64}")


class FrameStore:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def put(self, frame: Frame) -> str:
        self.put_all([frame])
        return frame.key

    def put_all(self, frames: Iterable[Frame]) -> None:
        self._objects.put_absent({_name(frame.key): frame.png for frame in frames})

    def png(self, key: str) -> bytes:
        return self._objects.get(_name(key))

    def pixels(self, key: str) -> Pixels:
        return stored_pixels(self.png(key))

    def delete_unused(self, sql: sa.Connection, keys: Collection[str]) -> int:
        """Those of the frames that no record refers to. Returns their number."""
        holders = pool, study_frames, arriving_frames
        in_use = sa.union(*(sa.select(table.c.key).where(table.c.key.in_(keys)) for table in holders))
        unused = set(keys) - set(sql.scalars(in_use))
        for key in unused:
            self._objects.delete(_name(key))
        return len(unused)

    def image(self, key: str) -> bytes:
        """A stored frame by its key, or an image that someone else put in the bucket, by its name."""
        # One byte past the limit is enough for the decoder to refuse it.
        return self._objects.get(_name(key) if _KEY.fullmatch(key) else key, MAX_BYTES + 1)


def _name(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise InvalidInput("a frame's key is 64 hexadecimal digits")
    return f"{LAYOUT}/frames/{key[:2]}/{key}.png"
