"""Compressed DICOM pixel data is a series of fragments."""

import io
import struct
from bisect import bisect_right
from itertools import accumulate
from typing import Any, BinaryIO

from endorank.errors import InvalidInput

_ITEM, _END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"


def find_fragments(file: BinaryIO) -> list[tuple[int, int]]:
    """The start and length of each, from the file's position to the closing mark."""
    found: list[tuple[int, int]] = []
    while len(head := file.read(8)) == 8:
        tag, length = struct.unpack("<4sI", head)
        if tag == _END:
            return found[1:]  # the first item is a table of offsets
        if tag != _ITEM:
            raise InvalidInput("the DICOM file's pixel data is damaged")
        found.append((file.tell(), length))
        file.seek(length, io.SEEK_CUR)
    raise InvalidInput("the DICOM file is truncated")


def joined_fragments(file: BinaryIO) -> BinaryIO:
    """As one stream, with no copy in memory or on disk."""
    return io.BufferedReader(_Joined(file, find_fragments(file)))


class _Joined(io.RawIOBase):
    def __init__(self, file: BinaryIO, fragments: list[tuple[int, int]]) -> None:
        self._file, self._fragments, self._position = file, fragments, 0
        self._starts = [0, *accumulate(length for _, length in fragments)]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self._starts[-1])[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._fragments):
            return 0
        self._file.seek(self._fragments[index][0] + self._position - self._starts[index])
        data = self._file.read(min(len(buffer), self._starts[index + 1] - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
