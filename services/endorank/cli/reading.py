"""A study's files as the captures that `score` sends."""

from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from endorank.cli.console import note
from endorank.errors import InvalidInput
from endorank.frames.cleaning import unstamped_png
from endorank.frames.decoding import Pixels
from endorank.frames.files import read_image
from endorank.frames.masks import blank
from endorank.media.examinations import Examination, Shot
from endorank.pacs.settings import PacsSettings
from endorank.studies.study import MAX_FRAMES, Capture


def note_skipped(what: str, why: str) -> None:
    note(f"skipped {what}: {why}")


class Reading:
    """A file that the user `named` is scored whatever it shows; paperwork found in a folder is not."""

    def __init__(self, study: Examination, fps: float, named: Collection[Path], config: Path | None) -> None:
        self._study, self._fps, self._named = study, fps, set(named)
        devices = {source.header.device for source in study.sources if source.header}
        self._masks = {device: PacsSettings.load(config).masks_for(device) for device in devices}
        self.sources: dict[int, str] = {}
        self.errors: dict[int, str] = {}

    def images(self) -> Iterator[tuple[Capture, bytes | Pixels]]:
        """Each capture still lacks its image."""
        for index, shot in enumerate(self._study.shots(self._fps, self._named, note_skipped)):
            if index == MAX_FRAMES:
                raise InvalidInput(f"a study has at most {MAX_FRAMES:,} frames; lower --fps")
            self.sources[index] = shot.name
            yield Capture(index=index, time_seconds=shot.time_seconds), self._image(index, shot)
        if not self.sources:
            raise InvalidInput("no picture of the study looks like endoscopy")

    def captures(self) -> Iterator[Capture]:
        for capture, image in self.images():
            yield capture.changed(image=image if isinstance(image, bytes) else unstamped_png(image))

    def again(self, indices: Collection[int]) -> dict[int, bytes | Pixels]:
        shots = islice(self._study.shots(self._fps, self._named, lambda *_: None), max(indices) + 1)
        return {index: self._image(index, shot) for index, shot in enumerate(shots) if index in indices}

    def _image(self, index: int, shot: Shot) -> bytes | Pixels:
        if not isinstance(shot.image, Path):
            header = shot.source.header
            return blank(shot.image, self._masks[header.device] if header else ())
        try:
            return read_image(shot.image)
        except InvalidInput as error:
            self.errors[index] = str(error)
            return b""
