"""Files for the pool: each patient's stills first, then frames spread evenly over their videos."""

import hashlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from endorank.batches import spread
from endorank.client import Client
from endorank.datasets.entry import Entry
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame, other_former_key
from endorank.frames.stills import read_image
from endorank.ingest.masking import masks_by_device
from endorank.labelling.messages import Outcome, PoolImage
from endorank.media.header import Header
from endorank.media.reader import NOT_ENDOSCOPY, Origin, Reader, Reading
from endorank.media.sources import Source, identify, join_parts
from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings


@dataclass
class _File:
    """A file to import, with its patient and the pictures that are chosen from it."""

    entry: Entry
    source: Source
    patient: str | None
    picture_count: int
    is_video: bool
    chosen: set[int] = field(default_factory=set)  # positions among its pictures


class PoolImport:
    """One import into the pool. It chooses what to send when it is made, from the files' headers alone.

    `note` is told of each problem.
    """

    def __init__(
        self,
        entries: Iterable[Entry],
        cap: int,
        fps: float,
        bridge_config: Path | None,
        note: Callable[[str], object],
    ) -> None:
        self.outcomes: Counter[str] = Counter()
        self._cap = cap
        self._fps = fps
        self._bridge_config = bridge_config
        self._note = note
        self._pseudonyms_under: dict[str | None, set[str]] = defaultdict(set)  # by the name of their folder
        self._files: list[_File] = []
        for files in self._by_patient(list(self._examine(entries))):
            self._choose(files)
        self.count = sum(len(file.chosen) for file in self._files)

    def send(self, client: Client, *, plain: bool) -> Iterator[Origin]:
        """Read and send the chosen pictures. Yields each as the service answers for it."""
        reader = Reader(self._fps, masks_by_device(client.masks(), self._bridge_config), plain)
        sent: deque[Origin] = deque()
        images = self._images(reader, sent.append)
        for result in client.import_frames(images, plain_images=plain, max_per_patient=self._cap):
            origin = sent.popleft()
            self.outcomes[result.outcome] += 1
            if result.error:
                self._note(f"error: {origin}: {result.error}")
            yield origin

    def _images(self, reader: Reader, on_sending: Callable[[Origin], object]) -> Iterator[PoolImage]:
        # By identity, since a sheet may list one file twice.
        file_of = {id(file.source): file for file in self._files}

        def is_chosen(origin: Origin) -> bool:
            return origin.position in file_of[id(origin.source)].chosen

        for reading in reader.read((file.source for file in self._files), only=is_chosen):
            file = file_of[id(reading.origin.source)]
            if reading.frame is None:
                self._reject(file.entry, reading.error)
            elif reading.is_withheld:
                self.outcomes[f"skipped: {NOT_ENDOSCOPY}"] += 1
            else:
                on_sending(reading.origin)
                image = reading.frame.encoded(_former_key(reading, reading.frame, reader))
                yield PoolImage(image=image, patient_id=file.patient, split=file.entry.split)

    # Choosing

    def _examine(self, entries: Iterable[Entry]) -> Iterator[_File]:
        entry_of: dict[Path, deque[Entry]] = defaultdict(deque)
        sources = []
        for entry in entries:
            try:
                sources.append(identify(entry.path))
                entry_of[entry.path].append(entry)
            except InvalidInput as error:
                self._reject(entry, error)
        for source in join_parts(sources):
            entry = entry_of[source.path].popleft()
            if source.header and source.header.skipped:
                self.outcomes[f"skipped: {source.header.skipped}"] += 1
                continue
            patient = self._patient(entry, source)  # a fault in the bridge's settings is no fault of the file
            try:
                is_video = not source.is_still_file and source.is_video()
                yield _File(entry, source, patient, source.expected_count(self._fps), is_video)
            except InvalidInput as error:
                self._reject(entry, error)

    def _by_patient(self, files: list[_File]) -> Iterable[list[_File]]:
        by_patient: dict[object, list[_File]] = defaultdict(list)
        for file in files:
            pseudonyms = self._pseudonyms_under[file.patient]
            if file.patient and len(pseudonyms) == 1:
                # A folder's other files are of the one patient that its DICOM names.
                file.patient = next(iter(pseudonyms))
            by_patient[file.patient or file.entry.path].append(file)
        return by_patient.values()

    def _choose(self, files: list[_File]) -> None:
        """Choose pictures from one patient's files, up to the cap."""
        pictures = [(file, position) for file in files for position in range(file.picture_count)]
        stills = spread([(file, at) for file, at in pictures if not file.is_video], self._cap)
        video_frames = spread([(file, at) for file, at in pictures if file.is_video], self._cap - len(stills))
        for file, position in stills + video_frames:
            file.chosen.add(position)
        self.outcomes[Outcome.OVER_PATIENT_CAP] += len(pictures) - len(stills) - len(video_frames)
        self._files += [file for file in files if file.chosen]

    # Patients

    def _patient(self, entry: Entry, source: Source) -> str | None:
        """A file's patient: the one that a sheet names, else its DICOM pseudonym, else its folder's name."""
        named = entry.patient_id or entry.study_id
        if named and entry.listed:
            return named
        if source.header:
            return self._pseudonym(source.header, named)
        if source.container and not named:  # its frames must share a split and a cap
            named = "video-" + hashlib.sha256(read_image(entry.path)).hexdigest()[:20]
            self._note(f"{entry.path} names no patient, so it is filed as patient {named}.")
        return named

    def _pseudonym(self, header: Header, folder_name: str | None) -> str:
        """The bridge's pseudonym, so that a patient is the same by either way in, and can be looked up."""
        pseudonym = self._ledger.pseudonyms.patient(header)
        if pseudonym not in self._pseudonyms_under[folder_name]:
            self._pseudonyms_under[folder_name].add(pseudonym)
            for known_as in filter(None, {header.patient_id, folder_name}):
                self._ledger.note_import(known_as, pseudonym)
        return pseudonym

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(PacsSettings.load(self._bridge_config).state)

    def _reject(self, entry: Entry, cause: object) -> None:
        self.outcomes[Outcome.REJECTED] += 1
        self._note(f"error: {entry.path}: {cause}")


def _former_key(reading: Reading, frame: Frame, reader: Reader) -> str | None:
    """The key under which release 0.1.0 may have pooled a frame. The service cannot tell, once it is cleaned."""
    source = reading.origin.source
    if not source.is_still_file:
        return reading.former_key
    try:
        return other_former_key(frame, read_image(source.path), plain=reader.plain, masks=reader.masks(None))
    except InvalidInput:  # the file has changed since it was read
        return None
