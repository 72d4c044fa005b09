"""Seekable streams of bytes, and several pieces read as one."""

import io
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

# Given a piece's index, a position in it and a number of bytes.
ReadPiece = Callable[[int, int, int], bytes]


def size_of(stream: BinaryIO) -> int:
    return stream.seek(0, io.SEEK_END)


def read_at(stream: BinaryIO, start: int, count: int) -> bytes:
    stream.seek(start)
    return stream.read(count)


def joined(lengths: Sequence[int], read_piece: ReadPiece) -> BinaryIO:
    """One stream of pieces of these lengths, end to end, with no copy in memory or on disk."""
    return io.BufferedReader(_Joined(lengths, read_piece))


def joined_files(paths: Sequence[Path]) -> BinaryIO:
    """One stream of these files, end to end. It keeps none of them open, since there may be hundreds."""

    def read_file(index: int, start: int, count: int) -> bytes:
        with paths[index].open("rb") as file:
            return read_at(file, start, count)

    return joined([path.stat().st_size for path in paths], read_file)


class _Joined(io.RawIOBase):
    def __init__(self, lengths: Sequence[int], read_piece: ReadPiece) -> None:
        self._read_piece = read_piece
        self._starts = [0, *accumulate(lengths)]
        self._size = sum(lengths)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Reads no further than the end of the current piece."""
        if self._position >= self._size:
            return 0
        index = bisect_right(self._starts, self._position) - 1
        start = self._position - self._starts[index]
        left = self._starts[index + 1] - self._position
        data = self._read_piece(index, start, min(len(buffer), left))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
