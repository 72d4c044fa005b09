"""A file of any kind that we read: a still, a video or a DICOM object."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from endorank.errors import InvalidInput
from endorank.media.containers import HEAD_BYTES, container_of
from endorank.media.dicom import DicomPictures
from endorank.media.header import Header, header_of, is_dicom, read_tags
from endorank.media.sampling import Picture
from endorank.media.video import expected_video_count, video_pictures

_VIDEO_SUFFIXES = {".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts"}


@dataclass(frozen=True)
class Source:
    path: Path
    header: Header | None = None
    container: str | None = None

    @property
    def is_still_file(self) -> bool:
        """These go to the server as they are; the rest is unpacked here."""
        return not (self.header or self.container)

    def is_video(self) -> bool:
        with _opened(self.path) as file:
            return DicomPictures(file).is_video if self.header else bool(self.container)

    def expected_count(self, fps: float) -> int:
        """Of `pictures`, from the header if it says. Raises if the file is truncated."""
        if self.is_still_file:
            return 1
        with _opened(self.path) as file:
            count = (
                DicomPictures(file).expected_count(fps) if self.header else expected_video_count(file, fps)
            )
        return count or sum(1 for _ in self.pictures(fps))

    def pictures(self, fps: float) -> Iterator[Picture]:
        with _opened(self.path) as file:
            yield from DicomPictures(file).pictures(fps) if self.header else video_pictures(file, fps)


def identify(path: Path) -> Source:
    """By content. A file that is neither DICOM nor video is left for the still decoder to judge."""
    try:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            file.seek(0)
            if is_dicom(head) or path.suffix.lower() == ".dcm":
                return Source(path, header=header_of(read_tags(file)))
    except OSError:
        return Source(path)
    return Source(
        path, container=container_of(head) or ("video" if path.suffix.lower() in _VIDEO_SUFFIXES else None)
    )


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InvalidInput(f"cannot read the file: {error.strerror}") from None
