"""Tell a video's container, and whether it is whole: the decoder ends a cut file as it ends a whole one."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, NamedTuple

from endorank.errors import InvalidInput
from endorank.media.streams import read_at, size_of
from endorank.media.transport import SLOT_BYTES, last_packet

HEAD_BYTES = 1024
_PART_HEAD_BYTES = 32
_PADDING = 1  # DICOM evens out a stream's length
_ZEROS_OF_A_BROKEN_COPY = 512

_ASF_HEADER = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_ASF_DATA = bytes.fromhex("3626b2758e66cf11a6d900aa0062ce6c")
_MXF_KEY = bytes.fromhex("060e2b34")
_MXF_HEADER = bytes.fromhex("060e2b34020501010d0102010102")
_MXF_FOOTER = bytes.fromhex("060e2b34020501010d0102010104")
_FLV_TAG_TYPES = (8, 9, 18)  # sound, video, metadata

# The byte after the first start code of a program stream, or of a stream with no container.
_FIRST_UNITS = (
    b"\xba",  # program stream: pack
    b"\xb3",  # MPEG-1 and MPEG-2: sequence header
    b"\xb0",  # MPEG-4 part 2: sequence header
    b"\x06\x09\x27\x47\x67\x28\x48\x68",  # H.264: SEI, delimiter, SPS, PPS
    b"\x4e\x46\x40\x42\x44",  # HEVC: SEI, delimiter, VPS, SPS, PPS
)
_SIGNATURES = {
    "MP4": rb"....(ftyp(?!hei[cx]|mif1|avif)|moov|mdat|wide|free)",  # and MOV, but no still of this family
    "AVI": rb"RIFF....AVI ",
    "MKV": rb"\x1a\x45\xdf\xa3",
    "WMV": re.escape(_ASF_HEADER),
    "MXF": re.escape(_MXF_HEADER),
    "FLV": rb"FLV\x01",
    "TS": rb"(G.{187}){2}G",
    "M2TS": rb"(....G.{187}){3}",
    "MPEG": rb"\x00{2,}\x01[" + re.escape(b"".join(_FIRST_UNITS)) + rb"]",
}


class _Part(NamedTuple):
    """A box, chunk, element, object or tag at the top level of a container."""

    head: bytes
    end: int


def container_of(head: bytes) -> str | None:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return name
    return None


def whole_container(stream: BinaryIO) -> str:
    """The container's name. Raises if the stream is shorter than its own structure says."""
    container = container_of(read_at(stream, 0, HEAD_BYTES))
    if container is None:
        raise InvalidInput("not an MP4, MOV, AVI, MKV, WMV, MXF, FLV or MPEG video")
    if not _is_whole(stream, container):
        raise InvalidInput("the video is truncated")
    return container


def ends_abruptly(stream: BinaryIO, container: str) -> bool:
    """Whether a whole container ends as it would if it had been cut between two of its parts."""
    if container in SLOT_BYTES:
        return not last_packet(stream, container).is_stuffed
    if container == "MXF":
        return not any(part.head.startswith(_MXF_FOOTER) for part in _parts(stream, container))
    start = max(size_of(stream) - _ZEROS_OF_A_BROKEN_COPY, 0)
    return not any(read_at(stream, start, _ZEROS_OF_A_BROKEN_COPY))


def _is_whole(stream: BinaryIO, container: str) -> bool:
    size = size_of(stream)
    if container in SLOT_BYTES:
        return size % SLOT_BYTES[container] <= _PADDING and last_packet(stream, container).is_in_sync
    if container == "MPEG":  # states no lengths
        return True
    if container == "MP4" and not any(part.head[4:8] == b"mdat" for part in _parts(stream, container)):
        return False
    return all(part.end <= size for part in _parts(stream, container))


def _parts(stream: BinaryIO, container: str) -> Iterator[_Part]:
    size = size_of(stream)
    start = 0
    while start < size - _PADDING:
        # A length that the end of the file cuts short is filled up, so that it points past the end.
        head = read_at(stream, start, _PART_HEAD_BYTES).ljust(_PART_HEAD_BYTES, b"\xfe")
        length = _PART_LENGTH[container](head)
        if not length:
            return
        start += length
        yield _Part(head, end=start)


# Each of these takes a part's first bytes, and gives the distance to the next part if that can be told.


def _mp4_box_length(head: bytes) -> int | None:
    if not head[4:8].isalnum():  # a recorder's own trailer
        return None
    length = int.from_bytes(head[:4])
    is_large = length == 1
    return int.from_bytes(head[8:16]) if is_large else length


def _avi_chunk_length(head: bytes) -> int | None:
    length = int.from_bytes(head[4:8], "little")
    is_unknown = length == 2**32 - 1
    if not head.startswith(b"RIFF") or is_unknown:
        return None
    return 8 + length


def _mkv_element_length(head: bytes) -> int | None:
    id_bytes = _ebml_width(head[0])
    if id_bytes > 4:
        return None
    length_bytes = _ebml_width(head[id_bytes])
    head_bytes = id_bytes + length_bytes
    all_ones = 2 ** (7 * length_bytes) - 1
    length = int.from_bytes(head[id_bytes:head_bytes]) & all_ones
    if length == all_ones:  # unknown, as a live recorder writes it: enter the element
        return head_bytes
    return head_bytes + length


def _ebml_width(first_byte: int) -> int:
    """A number has one byte, and one more for each leading zero bit."""
    leading_zeros = 8 - first_byte.bit_length()
    return 1 + leading_zeros


def _asf_object_length(head: bytes) -> int | None:
    if not head.startswith((_ASF_HEADER, _ASF_DATA)):
        return None
    return int.from_bytes(head[16:24], "little")


def _mxf_item_length(head: bytes) -> int | None:
    """A key of 16 bytes, then a length that is one byte, or a count of the bytes that hold it."""
    if not head.startswith(_MXF_KEY):
        return None
    if head[16] < 0x80:
        return 17 + head[16]
    head_bytes = 17 + head[16] - 0x80
    return head_bytes + int.from_bytes(head[17:head_bytes])


def _flv_tag_length(head: bytes) -> int | None:
    trailer_bytes = 4
    if head.startswith(b"FLV"):
        return int.from_bytes(head[5:9]) + trailer_bytes
    if head[0] not in _FLV_TAG_TYPES:
        return None
    head_bytes = 11
    return head_bytes + int.from_bytes(head[1:4]) + trailer_bytes


_PART_LENGTH: dict[str, Callable[[bytes], int | None]] = {
    "MP4": _mp4_box_length,
    "AVI": _avi_chunk_length,
    "MKV": _mkv_element_length,
    "WMV": _asf_object_length,
    "MXF": _mxf_item_length,
    "FLV": _flv_tag_length,
}
