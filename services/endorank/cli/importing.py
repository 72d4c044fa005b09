"""Chooses what `import` sends: each patient's stills first, then frames spread evenly over their videos."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from endorank.batches import in_threads, spread
from endorank.cli.console import note
from endorank.datasets.listing import Entry
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, clean, clean_pixels, unstamped_png
from endorank.frames.files import read_image
from endorank.frames.masks import Mask, blank
from endorank.labelling.values import Outcome, PoolImage
from endorank.media.examinations import describe
from endorank.media.mucosa import NOT_ENDOSCOPY, shows_mucosa
from endorank.media.sampling import Picture
from endorank.media.sources import Source, identify
from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings


@dataclass
class _File:
    entry: Entry
    source: Source
    patient: str | None
    count: int
    is_video: bool
    chosen: set[int] = field(default_factory=set)  # positions among its pictures


class Import:
    def __init__(
        self, entries: list[Entry], cap: int, fps: float, screened: bool, config: Path | None
    ) -> None:
        self._fps, self._screened, self._config = fps, screened, config
        self.outcomes, self.sent = Counter[str](), deque[str]()
        by_patient: dict[object, list[_File]] = defaultdict(list)
        self._dicom_patients: dict[str | None, set[str]] = defaultdict(set)  # by the folder that they are in
        for file in list(filter(None, map(self._examine, entries))):
            if file.patient and len(beside := self._dicom_patients[file.patient]) == 1:
                (file.patient,) = beside  # a folder's other files are of the one patient that its DICOM names
            by_patient[file.patient or file.entry.path].append(file)
        for files in by_patient.values():
            chosen: list[tuple[_File, int]] = []
            for video in (False, True):
                places = [(file, at) for file in files if file.is_video == video for at in range(file.count)]
                chosen += spread(places, cap - len(chosen))
            for file, position in chosen:
                file.chosen.add(position)
            self.outcomes[Outcome.OVER_PATIENT_CAP] += sum(file.count for file in files) - len(chosen)
        self._files = [file for files in by_patient.values() for file in files if file.chosen]
        self.count = sum(len(file.chosen) for file in self._files)

    def images(self, service_masks: tuple[Mask, ...] = ()) -> Iterator[PoolImage]:
        """What is screened is cleaned here, and the service cannot mask a frame that is already cropped."""
        for file in self._files:
            with self._rejecting(file.entry):
                for name, data in self._read(file, service_masks):
                    if data is None:
                        self.outcomes[f"skipped: {NOT_ENDOSCOPY}"] += 1
                    else:
                        image = PoolImage(image=data, patient_id=file.patient, split=file.entry.split)
                        self.sent.append(name)
                        yield image

    def _examine(self, entry: Entry) -> _File | None:
        source = None
        with self._rejecting(entry):
            source = identify(entry.path)
        if source and source.header and source.header.skipped:
            self.outcomes[f"skipped: {source.header.skipped}"] += 1
        elif source:
            patient = self._patient(entry, source)  # a fault in the settings is no fault of the file
            with self._rejecting(entry):
                video = not source.is_still_file and source.is_video()
                return _File(entry, source, patient, source.expected_count(self._fps), video)
        return None

    def _patient(self, entry: Entry, source: Source) -> str | None:
        named = entry.patient_id or entry.study_id
        if source.header and not (named and entry.listed):
            patient = self._ledger.pseudonyms.patient(source.header)
            if patient not in self._dicom_patients[named]:
                self._dicom_patients[named].add(patient)
                for known_as in {source.header.patient_id, named or ""} - {""}:
                    self._ledger.note_import(known_as, patient)
            return patient
        if source.container and not named:  # its frames must share a split and a cap
            named = "video-" + hashlib.sha256(read_image(entry.path)).hexdigest()[:20]
            note(f"{entry.path} names no patient, so it is filed as patient {named}.")
        return named

    def _read(self, file: _File, service_masks: tuple[Mask, ...]) -> Iterator[tuple[str, bytes | None]]:
        """Each picture's name, and its image unless that is paperwork."""
        source = file.source
        if source.is_still_file:
            data, trusted = read_image(source.path), file.entry.listed or not self._screened
            yield str(source.path), data if trusted else _if_mucosa(clean(data, masks=service_masks))
            return
        masks = self._settings.masks_for(source.header.device) if source.header else ()

        def encoded(picture: Picture) -> tuple[str, bytes | None]:
            name, pixels = describe(source, picture), blank(picture.pixels, masks)
            if self._screened:
                return name, _if_mucosa(clean_pixels(pixels, masks=service_masks))
            return name, unstamped_png(pixels)

        pictures = enumerate(source.pictures(self._fps))
        yield from in_threads(encoded, (picture for position, picture in pictures if position in file.chosen))

    @cached_property
    def _settings(self) -> PacsSettings:
        return PacsSettings.load(self._config)

    @cached_property
    def _ledger(self) -> Ledger:
        """The bridge's, so that a patient is one patient by either way in, and can be looked up."""
        return Ledger(self._settings.state)

    @contextmanager
    def _rejecting(self, entry: Entry) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            self.outcomes[Outcome.REJECTED] += 1
            note(f"error: {entry.path}: {error}")


def _if_mucosa(frame: Frame) -> bytes | None:
    return frame.png() if shows_mucosa(frame.pixels) else None
