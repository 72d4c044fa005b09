"""An examination's curve from its files, through a gateway."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from endorank.client import Client
from endorank.errors import InvalidInput, NotFound
from endorank.frames.capture import Capture
from endorank.frames.cleaning import stored_pixels
from endorank.frames.decoding import Pixels
from endorank.frames.stills import read_image
from endorank.ingest.masking import masks_by_device
from endorank.media.examinations import Examination, OnSkip
from endorank.media.reader import Origin, Reader, Reading
from endorank.studies.marks import region_marks
from endorank.studies.messages import Curve, FrameResult, Mark, Study


@dataclass
class Progress:
    """What scoring an examination reports as it goes, and where each frame came from."""

    on_frame: Callable[[], object]
    on_skip: OnSkip
    on_error: OnSkip
    origins: list[Origin] = field(default_factory=list)  # by index
    errors: dict[int, str] = field(default_factory=dict)

    @property
    def sources(self) -> dict[int, str]:
        """Where each frame came from, by index."""
        return {index: str(origin) for index, origin in enumerate(self.origins)}

    @property
    def series(self) -> dict[int, str]:
        """Where a DICOM viewer shows each frame that came as DICOM, by index."""
        headers = enumerate(origin.source.header for origin in self.origins)
        return {index: header.place_in_series for index, header in headers if header}

    def after_regions(self, marks: Sequence[Mark]) -> list[Mark]:
        """The marks of the files' own anatomic regions, and then these, which outrank them."""
        return [*region_marks(origin.source.header for origin in self.origins), *marks]

    def follow(self, examination: Examination, reader: Reader) -> Iterator[tuple[int, float | None, Reading]]:
        """Read an examination, and note each frame's origin and any error on the way."""
        for index, seconds, reading in examination.read(reader, self.on_skip):
            self.origins.append(reading.origin)
            if reading.error:
                self.errors[index] = reading.error
                self.on_error(reading.origin, reading.error)
            yield index, seconds, reading

    def check_something_was_read(self) -> None:
        if not self.origins:
            raise InvalidInput("no picture of the study looks like endoscopy")
        if len(self.errors) == len(self.origins):
            raise InvalidInput("none of the study's files can be read")


class Result(NamedTuple):
    """An examination's curve, and the way to its pictures."""

    curve: Curve
    pixels_of: Callable[[FrameResult], Pixels]  # for the worst frames
    heat_png_of: Callable[[FrameResult], bytes]
    study_id: str | None = None  # if it was stored
    series: Mapping[int, str] | None = None  # if its files were read


class ThroughGateway:
    """Scores with the served model, and stores the study."""

    def __init__(self, client: Client, fps: float, bridge_config: Path | None) -> None:
        self.client = client
        masks = masks_by_device(client.masks(), bridge_config)
        self.reader = Reader(fps, masks, plain=client.serves_plain_images())

    def score(
        self,
        examination: Examination,
        progress: Progress,
        study_id: str | None = None,
        patient_id: str | None = None,
        day: int | None = None,
        marks: Sequence[Mark] = (),
        replace_marks: bool = False,
    ) -> Result:
        """Send an examination, and mark it.

        A study that was stored with marks keeps them, unless `replace_marks` puts these in the place of its sender's.
        """
        captures = self._captures(examination, progress, self._stored_keys(study_id))
        # Nothing is sent before a frame can be read, so that a study with none leaves its id unused.
        leading = []
        for capture in captures:
            leading.append(capture)
            if capture.index not in progress.errors:
                break
        progress.check_something_was_read()
        study = self.client.stream_study(
            study_id or uuid.uuid4().hex,
            chain(leading, captures),
            patient_id=patient_id,
            day=day,
            on_frame=lambda _: progress.on_frame(),
        )
        all_marks = progress.after_regions(marks)
        is_marked = bool(study.curve.marks)
        if (is_marked and replace_marks) or (all_marks and not is_marked):
            study = self._marked(study.info.study_id, all_marks)
        # The service got an unreadable picture as an empty one, so only we know what was wrong with it.
        frames = [replace(row, error=progress.errors.get(row.index, row.error)) for row in study.curve.frames]
        curve = study.curve.model_copy(update={"frames": frames})
        return stored_result(self.client, study.info.study_id, curve)._replace(series=progress.series)

    def _marked(self, study_id: str, marks: list[Mark]) -> Study:
        try:
            return self.client.add_marks(study_id, marks, replace=True)
        except InvalidInput as error:
            raise InvalidInput(f"{error}; the study {study_id} is stored without these marks") from None

    def _captures(
        self, examination: Examination, progress: Progress, stored: dict[int, str]
    ) -> Iterator[Capture]:
        for index, seconds, reading in progress.follow(examination, self.reader):
            source = reading.origin.source
            has_other_key = reading.frame and index in stored and stored[index] != reading.frame.key
            if has_other_key and stored[index] == reading.former_key:
                yield Capture(index=index, key=stored[index], time_seconds=seconds)  # release 0.1.0 stored it
            elif source.is_still_file and has_other_key:
                # Only the service can tell whether an earlier release made its stored frame from this file.
                yield Capture(index=index, image=read_image(source.path))
            elif reading.is_withheld and index in stored and not has_other_key:  # release 0.1.0 stored it
                yield Capture(index=index, key=stored[index], time_seconds=seconds)
            else:
                yield reading.capture(index, seconds)

    def _stored_keys(self, study_id: str | None) -> dict[int, str]:
        """The keys that a study holds by index, if it is being resumed."""
        if not study_id:
            return {}
        try:
            study = self.client.study(study_id)
        except NotFound:
            return {}
        return {row.index: row.key for row in study.curve.frames if row.key}


def stored_result(client: Client, study_id: str, curve: Curve) -> Result:
    """A stored study's curve, with its pictures fetched as they are needed."""
    return Result(
        curve,
        pixels_of=lambda row: stored_pixels(client.frame_png(study_id, row.index)),
        heat_png_of=lambda row: client.heat_map(study_id, row.index, curve.model_id).png,
        study_id=study_id,
    )
