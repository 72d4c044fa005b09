"""The one way from files to cleaned frames: decode, mask, crop, judge and encode.

`score`, `import`, `watch` and the bridge all read through it, so they agree on every frame, and on what stays behind.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from endorank.batches import in_threads
from endorank.errors import InvalidInput
from endorank.frames.capture import Capture
from endorank.frames.cleaning import Frame, clean_pixels, former_key_of_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.masks import Mask
from endorank.frames.memory import in_turn
from endorank.frames.stills import clean_file
from endorank.media.header import Device
from endorank.media.sampling import Picture
from endorank.media.sources import Source

NOT_ENDOSCOPY = "does not look like endoscopy"
_LIVE = Source(Path("live video"), container="video")  # stands in for an address, which may hold a password


class Origin(NamedTuple):
    """Where a picture is in its file."""

    source: Source
    position: int = 0  # among the pictures that are taken from the file
    number: int = 1  # among all its frames, counted from 1 as DICOM does
    seconds: float | None = None  # from the start of its video

    def __str__(self) -> str:
        if self.seconds is not None:
            return f"{self.source.path} at {self.seconds:.2f} s"
        return f"{self.source.path} frame {self.number}" if self.number > 1 else str(self.source.path)


@dataclass(frozen=True, eq=False)
class Reading:
    """What came of one picture: its cleaned frame, or else why it cannot be read."""

    origin: Origin
    frame: Frame | None = None
    error: str | None = None
    find_former_key: Callable[[], str] | None = None  # for a picture of a video, where that takes work

    @property
    def former_key(self) -> str | None:
        """The key under which release 0.1.0 stored the picture, if it may be another than its frame's."""
        if self.find_former_key:
            return self.find_former_key()
        return self.frame.former_key if self.frame else None

    @property
    def is_withheld(self) -> bool:
        """Whether its pixels must go no further, because it is not endoscopy."""
        return self.frame is not None and not self.frame.is_endoscopy

    @property
    def is_paperwork(self) -> bool:
        """Whether it is a form or the like, which a PACS files with a study although it is no part of it."""
        return self.is_withheld and self.origin.source.header is not None and self.origin.seconds is None

    def capture(self, index: int, time_seconds: float | None) -> Capture:
        """All that the service gets of the picture. One that cannot be read is sent empty, to keep its place."""
        if self.is_withheld:
            return Capture(index=index, time_seconds=time_seconds, withheld=True)
        return Capture(
            index=index, time_seconds=time_seconds, image=self.frame.encoded() if self.frame else b""
        )

    def check_file_is_whole(self) -> None:
        """A bad still fails alone. But when a video or a DICOM file breaks off, nobody knows what is missing."""
        if self.error and not self.origin.source.is_still_file:
            raise InvalidInput(f"{self.origin.source.path}: {self.error}")


@dataclass(frozen=True)
class Reader:
    """Reads files as cleaned frames, and takes up to `fps` from each second of video.

    `masks` must include the service's, which it cannot apply to a frame that is already cropped.
    """

    fps: float
    masks: Callable[[Device | None], tuple[Mask, ...]]  # given a DICOM file's device
    plain: bool = False

    def read(
        self, sources: Iterable[Source], only: Callable[[Origin], bool] = lambda _: True
    ) -> Iterator[Reading]:
        """The files' pictures in order. Cleaning runs a few pictures ahead, in other threads."""
        steps = (step for source in sources for step in self._steps(source, only))
        return in_threads(lambda step: step(), steps)

    def read_live(self, picture: Picture) -> Reading:
        """Clean one picture of a live source, as if it came from a video file."""
        origin = Origin(_LIVE, number=picture.number, seconds=picture.seconds)
        return self._clean(origin, picture.pixels, self.masks(None))

    def _steps(self, source: Source, only: Callable[[Origin], bool]) -> Iterator[Callable[[], Reading]]:
        """For each picture, the work that is left once it is taken from its file."""
        masks = self.masks(source.header.device if source.header else None)
        if source.is_still_file:
            if only(Origin(source)):
                yield partial(self._read_still, source, masks)
            return
        try:
            for position, picture in enumerate(source.pictures(self.fps)):
                origin = Origin(source, position, picture.number, picture.seconds)
                if only(origin):
                    yield partial(self._clean, origin, picture.pixels, masks)
        except InvalidInput as error:
            yield partial(Reading, Origin(source), error=str(error))

    def _read_still(self, source: Source, masks: tuple[Mask, ...]) -> Reading:
        try:
            return Reading(Origin(source), clean_file(source.path, plain=self.plain, masks=masks))
        except InvalidInput as error:
            return Reading(Origin(source), error=str(error))

    def _clean(self, origin: Origin, pixels: Pixels, masks: tuple[Mask, ...]) -> Reading:
        is_video = origin.seconds is not None
        height, width, _ = pixels.shape
        cleaning = partial(clean_pixels, pixels, plain=self.plain, masks=masks, is_video=is_video)
        find_former_key = partial(former_key_of_pixels, pixels, plain=self.plain, masks=masks)
        frame = in_turn(height * width, cleaning)
        return Reading(origin, frame, find_former_key=find_former_key if is_video else None)
