"""Tell a video's container, and whether it is whole: the decoder ends a cut file as it ends a whole one."""

import os
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO

from endorank.errors import InvalidInput

HEAD_BYTES = 1024
_SIGNATURES = {
    "MP4": rb"....(ftyp(?!hei[cx]|mif1|avif)|moov|mdat|wide|free)",
    "AVI": rb"RIFF....AVI ",
    "MKV": rb"\x1a\x45\xdf\xa3",
    "TS": rb"(G.{187}){2}G",
    "M2TS": rb"(....G.{187}){3}",
    "MPEG": rb"\x00?\x00\x00\x01[\xb3\xba\x09\x27\x40\x46\x47\x67]",  # a program stream, or a bare one
}
_PACKET_BYTES = {"TS": 188, "M2TS": 192}
_PADDING = 1  # DICOM evens out a stream's length
_COLOUR_TAGS = {"MP4": rb"colrncl[cx]....\x00[^\x02]", "MKV": rb"\x55\xb0.{1,40}?\x55\xb1\x81[^\x02]"}

# From a part's first bytes: the distance to the next part, or None if it runs to the end.
PartLength = Callable[[bytes], int | None]


def container_of(head: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)


def whole_container(stream: BinaryIO) -> str:
    """The container's name, if the stream is as long as its own structure says."""
    size = stream.seek(0, os.SEEK_END)
    container = container_of(_read(stream, 0, HEAD_BYTES))
    if container is None:
        raise InvalidInput("not an MP4, MOV, AVI, MKV or MPEG video")
    if packet := _PACKET_BYTES.get(container):
        whole = size % packet <= _PADDING and _read(stream, size - size % packet - 188, 1) == b"G"
    elif length_of := {"MP4": _box_length, "AVI": _chunk_length, "MKV": _element_length}.get(container):
        parts = list(_parts(stream, length_of))
        has_pictures = container != "MP4" or any(_read(stream, start + 4, 4) == b"mdat" for start, _ in parts)
        whole = has_pictures and all(end <= size for _, end in parts)
    else:
        whole = True
    if not whole:
        raise InvalidInput("the video is truncated")
    return container


def ends_abruptly(stream: BinaryIO, container: str) -> bool:
    """In zeros, as a copy that broke off does, or in a transport packet too full to end a frame."""
    size = stream.seek(0, os.SEEK_END)
    if packet := _PACKET_BYTES.get(container):
        last = _read(stream, size - size % packet - 188, 188)
        return not (last[3] & 0x20 or last.endswith(b"\xff") or last[1:3] == b"\x1f\xff")  # kinds of stuffing
    return not any(_read(stream, max(size - 512, 0), 512))


def container_names_matrix(stream: BinaryIO, container: str) -> bool:
    """Whether the container, as opposed to the codec's header, says how colours are coded."""
    if container not in _COLOUR_TAGS:
        return False
    boxes = _parts(stream, _box_length) if container == "MP4" else ()
    start, end = next((box for box in boxes if _read(stream, box[0] + 4, 4) == b"moov"), (0, 8192))
    return bool(re.search(_COLOUR_TAGS[container], _read(stream, start, min(end - start, 2**24)), re.DOTALL))


def _parts(stream: BinaryIO, length_of: PartLength) -> Iterator[tuple[int, int]]:
    start, size = 0, stream.seek(0, os.SEEK_END)
    while start < size - _PADDING and (length := length_of(_read(stream, start, 16))):
        yield start, start + length
        start += length


def _box_length(head: bytes) -> int | None:
    if not head[4:8].isalnum():  # a recorder's own trailer
        return None
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:].ljust(8, b"\xff")) if length == 1 else length


def _chunk_length(head: bytes) -> int | None:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head.startswith(b"RIFF") and length != 2**32 - 1 else None


def _element_length(head: bytes) -> int | None:
    """An element of unknown length, as a live recorder writes it, is entered instead of skipped."""
    name = 9 - head[0].bit_length()
    if name > 4:
        return None
    head = head.ljust(16, b"\xfe")
    width = 9 - head[name].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(head[name : name + width]) & unknown
    return name + width + (0 if length == unknown else length)


def _read(stream: BinaryIO, start: int, count: int) -> bytes:
    stream.seek(start)
    return stream.read(count)
