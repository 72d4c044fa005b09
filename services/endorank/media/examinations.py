"""Sort a user's files into examinations, and read each from its first frame to its last."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from endorank.errors import InvalidInput
from endorank.frames.capture import MAX_FRAMES
from endorank.frames.files import picture_files
from endorank.media.order import Timeline, capture_order
from endorank.media.reader import NOT_ENDOSCOPY, Reader, Reading
from endorank.media.sources import Source, identify, join_parts, naming

OnSkip = Callable[[object, str], object]  # what was left out, and why


@dataclass(frozen=True)
class Examination:
    """The files of one study, in capture order."""

    sources: list[Source]
    ordered_by: str | None = None  # of a DICOM study
    folder: Path | None = None  # of any other

    def expected_count(self, fps: float) -> int:
        """How many frames it will give. Raises if a file is truncated."""
        total = 0
        for source in self.sources:
            with naming(source.path):
                total += source.expected_count(fps)
        return total

    def read(self, reader: Reader, on_skip: OnSkip) -> Iterator[tuple[int, float | None, Reading]]:
        """Each frame's index and time in the study, and its reading. Paperwork is left out."""
        timeline = Timeline()
        index = 0
        for reading in reader.read(self.sources):
            reading.check_file_is_whole()
            if reading.origin.position == 0:
                timeline.next_file()
            if reading.is_paperwork:
                on_skip(reading.origin, NOT_ENDOSCOPY)
                continue
            if index == MAX_FRAMES:
                raise InvalidInput(f"a study has at most {MAX_FRAMES:,} frames; lower --fps")
            yield index, timeline.place(reading.origin.seconds), reading
            index += 1


@dataclass
class Sorted:
    """What became of some files."""

    examinations: list[Examination] = field(default_factory=list)
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # and why
    unreadable: list[tuple[Path, str]] = field(default_factory=list)  # and why

    @property
    def errors(self) -> list[str]:
        return [
            f"{file}: {why}; whichever study it belongs to is scored without it"
            for file, why in self.unreadable
        ]


def find_examinations(files: Iterable[Path], *, by_folder: bool = True) -> Sorted:
    """Sort files into examinations.

    DICOM objects go by their study. Other files go by their folder, or else all together, in the order given.
    """
    found = Sorted()
    folders: dict[Path | None, list[Source]] = defaultdict(list)
    dicom_studies: dict[tuple[str, str], dict[str, Source]] = defaultdict(dict)  # each by instance UID
    for file in files:
        try:
            source = identify(file)
        except InvalidInput as error:
            found.unreadable.append((file, str(error)))
            continue
        header = source.header
        if header is None:
            folders[file.parent.resolve() if by_folder else None].append(source)
        elif header.skipped:
            found.skipped.append((file, header.skipped))
        elif header.uid in dicom_studies[header.study_uid, header.patient_id]:
            found.skipped.append((file, "a copy of another file"))
        else:
            dicom_studies[header.study_uid, header.patient_id][header.uid] = source
    for sources in folders.values():
        found.examinations.append(Examination(join_parts(sources), folder=sources[0].path.parent))
    for by_uid in dicom_studies.values():
        headers, ordered_by = capture_order(source.header for source in by_uid.values() if source.header)
        found.examinations.append(Examination([by_uid[header.uid] for header in headers], ordered_by))
    return found


def one_examination(path: Path, on_skip: OnSkip) -> Examination:
    """The examination that a file is, or that a folder holds with all its subfolders.

    Raises if there is none, or several, or a file that cannot be told to belong to it or not.
    """
    found = find_examinations(picture_files([path]), by_folder=False)
    for file, why in found.skipped:
        on_skip(file, why)
    if found.unreadable:
        file, why = found.unreadable[0]
        raise InvalidInput(f"{file}: {why}")
    if not found.examinations:
        raise InvalidInput(f"there are no images to score in {path}")
    if len(found.examinations) > 1:
        raise InvalidInput(
            f"{path} holds {len(found.examinations)} examinations, since each DICOM study is one, "
            "and so are the other files; give each a folder of its own"
        )
    return found.examinations[0]
