"""A file of any kind that we read: a still, a video or a DICOM object."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from endorank.errors import InvalidInput
from endorank.media.containers import HEAD_BYTES, container_of
from endorank.media.dicom import dicom_pictures
from endorank.media.header import Header, header_of, is_dicom, read_tags
from endorank.media.pixel_tags import PixelTags
from endorank.media.sampling import Picture
from endorank.media.streams import joined_files
from endorank.media.transport import SLOT_BYTES, continues_at
from endorank.media.video import expected_video_count, video_pictures

# A damaged file with one of these is explained as a video, and not as a still.
_VIDEO_SUFFIXES = {
    *(".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ts", ".webm", ".wmv"),
}
_ARCHIVE_SIGNATURES = {
    "ZIP": rb"PK(\x03\x04|\x05\x06|\x07\x08)",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "RAR": rb"Rar!\x1a\x07",
    "tar": rb".{257}ustar(\x0000|  \x00)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
}


@dataclass(frozen=True)
class Source:
    """A file whose kind is known. DICOM has a header, other video a container, and a still neither."""

    path: Path
    header: Header | None = None
    container: str | None = None
    later_parts: tuple[Path, ...] = ()  # of a transport stream that was split, and begins at `path`
    pixel_tags: PixelTags | None = field(default=None, repr=False)  # of a DICOM file

    @property
    def paths(self) -> tuple[Path, ...]:
        return (self.path, *self.later_parts)

    @property
    def is_still_file(self) -> bool:
        """Whether it is a JPEG, a PNG or the like, or else of no known kind."""
        return not (self.header or self.container)

    def is_video(self) -> bool:
        """Whether its pictures have times. Raises if a DICOM file is truncated."""
        with self._opened() as file:
            if self.pixel_tags:
                return dicom_pictures(file, self.pixel_tags).is_video
        return self.container is not None

    def expected_count(self, fps: float) -> int:
        """How many pictures it will give, by its header if that says. Raises if the file is truncated."""
        if self.is_still_file:
            return 1
        with self._opened() as file:
            if self.pixel_tags:
                count = dicom_pictures(file, self.pixel_tags).expected_count(fps)
            else:
                count = expected_video_count(file, fps)
        return count or sum(1 for _ in self.pictures(fps))

    def pictures(self, fps: float) -> Iterator[Picture]:
        with self._opened() as file:
            if self.pixel_tags:
                yield from dicom_pictures(file, self.pixel_tags).pictures(fps)
            else:
                yield from video_pictures(file, fps)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        try:
            with joined_files(self.paths) if self.later_parts else self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InvalidInput(f"cannot read the file: {error.strerror}") from None


def identify(path: Path) -> Source:
    """Tell a file's kind by its content.

    Raises for an archive. Any other unknown file is left for the still decoder to judge.
    """
    try:
        with path.open("rb") as file:
            return _identify(path, file)
    except OSError:
        return Source(path)


def join_parts(sources: Sequence[Source]) -> list[Source]:
    """Makes one source of the consecutive parts of each split transport stream, and keeps the order."""
    joined: list[Source] = []
    for source in sources:
        if joined and _is_next_part(joined[-1], source):
            recording = joined.pop()
            source = replace(recording, later_parts=(*recording.later_parts, *source.paths))
        joined.append(source)
    return joined


def _identify(path: Path, file: BinaryIO) -> Source:
    head = file.read(HEAD_BYTES)
    suffix = path.suffix.lower()
    if not is_dicom(head):
        _refuse_archive(head)
    if is_dicom(head) or suffix == ".dcm":
        file.seek(0)
        tags = read_tags(file)
        pixel_tags = PixelTags.of(tags, file)
        return Source(path, header=header_of(tags), pixel_tags=pixel_tags)
    container = container_of(head)
    if container is None and suffix in _VIDEO_SUFFIXES:
        container = "video"
    return Source(path, container=container)


def _refuse_archive(head: bytes) -> None:
    for kind, signature in _ARCHIVE_SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise InvalidInput(f"the file is an archive ({kind}); unpack it first")


def _is_next_part(recording: Source, source: Source) -> bool:
    """A part that begins inside a packet has no signature, so any file but a DICOM one may be it."""
    if recording.container not in SLOT_BYTES or source.header:
        return False
    try:
        seam = sum(path.stat().st_size for path in recording.paths)
        with joined_files([*recording.paths, source.path]) as stream:
            return continues_at(stream, recording.container, seam)
    except OSError:  # it is reported when the file is read
        return False


@contextmanager
def naming(file: Path) -> Iterator[None]:
    """Put a file's name before any complaint about it."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error}") from None
