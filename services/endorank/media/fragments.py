"""Compressed DICOM pixel data is a series of fragments: DICOM PS3.5, A.4."""

import io
import struct
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from endorank.errors import InvalidInput
from endorank.media.streams import joined, read_at

_ITEM_HEAD = struct.Struct("<4sI")  # tag, length
_ITEM_TAG = b"\xfe\xff\x00\xe0"
_CLOSING_TAG = b"\xfe\xff\xdd\xe0"
# Of JPEG and JPEG-LS, of a JPEG 2000 codestream, and of a JP2 file.
_IMAGE_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\x00\x00\x00\x0cjP")
_IMAGE_END = b"\xff\xd9"
_MARKER_BYTES = 10  # holds any start, or an end and its padding


class Fragment(NamedTuple):
    """Where a fragment's bytes lie in the file."""

    start: int
    length: int


def find_fragments(file: BinaryIO) -> list[Fragment]:
    """The fragments from the file's position to the closing tag."""
    items: list[Fragment] = []
    while True:
        head = file.read(_ITEM_HEAD.size)
        if len(head) < _ITEM_HEAD.size:
            raise InvalidInput("the DICOM file is truncated")
        tag, length = _ITEM_HEAD.unpack(head)
        if tag == _CLOSING_TAG:
            return items[1:]  # the first item is a table of offsets
        if tag != _ITEM_TAG:
            raise InvalidInput("the DICOM file's pixel data is damaged")
        items.append(Fragment(file.tell(), length))
        file.seek(length, io.SEEK_CUR)


def count_jpeg_images(file: BinaryIO, fragments: list[Fragment]) -> int:
    """Count the images, of any JPEG family. Each starts a fragment, and may run on through more."""
    count = 1
    for previous, fragment in pairwise(fragments):
        tail = read_at(file, previous.start + previous.length - _MARKER_BYTES, _MARKER_BYTES)
        head = read_at(file, fragment.start, _MARKER_BYTES)
        if _IMAGE_END in tail and head.startswith(_IMAGE_STARTS):
            count += 1
    return count


def joined_fragments(file: BinaryIO, fragments: list[Fragment]) -> BinaryIO:
    def read_fragment(index: int, start: int, count: int) -> bytes:
        return read_at(file, fragments[index].start + start, count)

    return joined([fragment.length for fragment in fragments], read_fragment)
