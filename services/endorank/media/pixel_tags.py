"""The tags that are needed to read a DICOM file's pixels, kept small, so that the file is parsed once."""

import os
from dataclasses import dataclass
from typing import BinaryIO, Self, cast

from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import UID, DeflatedExplicitVRLittleEndian

from endorank.errors import InvalidInput
from endorank.media.header import read_tags
from endorank.media.streams import read_at

_IMAGE_GROUP = 0x0028  # size, depth, colours, palettes and profile
_TIMING_TAGS = set(map(Tag, ("FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")))
_UNDEFINED_LENGTH = 0xFFFFFFFF


@dataclass(frozen=True, slots=True)
class PixelTags:
    """Where those tags lie in their file, and how they are encoded."""

    syntax: UID
    encoding: tuple[bool | None, bool | None]  # whether it is implicit VR, and whether little-endian
    places: tuple[tuple[int, str | None, int, int], ...]  # each element's tag, VR, length and position
    end: int  # where the tags end, and the pixel data should begin
    file_version: tuple[int, int]  # its size and the time of its last change

    @classmethod
    def of(cls, tags: Dataset, file: BinaryIO) -> Self:
        """Locate the tags in a file that stands where `read_tags` left it.

        This judges nothing, so a file with bad pixels still has a header.
        """
        syntax = UID(str(tags.file_meta.TransferSyntaxUID))
        places = tuple(
            (int(element.tag), element.VR, element.length, element.value_tell)
            for element in tags.values()
            if isinstance(element, RawDataElement) and _is_needed(element)
        )
        return cls(syntax, tags.original_encoding, places, _body(tags, file).tell(), _version(file))

    def load(self, file: BinaryIO) -> tuple[Dataset, BinaryIO]:
        """The tags with their values, and a stream that stands at the pixel data."""
        if _version(file) != self.file_version:
            raise InvalidInput("the file changed while it was being read")
        if self.syntax == DeflatedExplicitVRLittleEndian:  # too large to keep, so it is inflated again
            file = _body(read_tags(file), file)
        is_implicit, is_little_endian = map(bool, self.encoding)
        tags = Dataset()
        tags.set_original_encoding(is_implicit, is_little_endian)
        for tag, vr, length, position in self.places:
            value = read_at(file, position, length)
            if tag in _TIMING_TAGS:
                value = value.replace(b",", b".")  # a recorder may write numbers as its locale does
            tags[tag] = RawDataElement(Tag(tag), vr, length, value, position, is_implicit, is_little_endian)
        file.seek(self.end)
        return tags, file


def _is_needed(element: RawDataElement) -> bool:
    describes_pixels = element.tag.group == _IMAGE_GROUP or element.tag in _TIMING_TAGS
    return describes_pixels and element.length != _UNDEFINED_LENGTH


def _body(tags: Dataset, file: BinaryIO) -> BinaryIO:
    """The stream that the tags were read from. pydicom inflates a deflated file into memory."""
    if tags.file_meta.TransferSyntaxUID == DeflatedExplicitVRLittleEndian:
        return cast(BinaryIO, tags.buffer)
    return file


def _version(file: BinaryIO) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns
