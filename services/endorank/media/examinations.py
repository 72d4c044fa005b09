"""Sort a user's files into studies, and read each from first frame to last."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from endorank.errors import InvalidInput
from endorank.frames.cleaning import clean_pixels
from endorank.frames.decoding import Pixels
from endorank.media.mucosa import NOT_ENDOSCOPY, shows_mucosa
from endorank.media.order import Timeline, capture_order
from endorank.media.sampling import Picture
from endorank.media.sources import Source, identify

OnSkip = Callable[[str, str], object]  # what was left out, and why


@dataclass(frozen=True, eq=False)
class Shot:
    source: Source
    name: str
    image: Pixels | Path  # a still file is not opened here
    time_seconds: float | None = None


@dataclass(frozen=True)
class Examination:
    sources: list[Source]
    ordered_by: str

    def expected_count(self, fps: float) -> int:
        total = 0
        for source in self.sources:
            with naming(source.path):
                total += source.expected_count(fps)
        return total

    def shots(self, fps: float, trusted: Container[Path], on_skip: OnSkip) -> Iterator[Shot]:
        """DICOM stills that show no mucosa are left out, unless their file is `trusted`."""
        timeline = Timeline()
        for source in self.sources:
            timeline.next_file()
            if source.is_still_file:
                yield Shot(source, str(source.path), source.path)
                continue
            with naming(source.path):
                for picture in source.pictures(fps):
                    if source.path not in trusted and is_paperwork(picture):
                        on_skip(describe(source, picture), NOT_ENDOSCOPY)
                    else:
                        yield Shot(
                            source, describe(source, picture), picture.pixels, timeline.place(picture.seconds)
                        )


def find_examinations(
    files: Iterable[Path], on_skip: OnSkip, on_error: Callable[[str], object]
) -> list[Examination]:
    """DICOM objects go by their study. All other files make one study, in the order given."""
    loose: list[Source] = []
    studies: dict[object, dict[str, Source]] = defaultdict(dict)
    for file in files:
        try:
            source = identify(file)
        except InvalidInput as error:
            on_error(f"{file}: {error}; whichever study it belongs to is scored without it")
            continue
        if not (header := source.header):
            loose.append(source)
        elif header.skipped:
            on_skip(str(file), header.skipped)
        elif studies[header.study_uid, header.patient_id].setdefault(header.uid, source) is not source:
            on_skip(str(file), "a copy of another file")
    found = [Examination(loose, "file name, or as given")] if loose else []
    for by_uid in studies.values():
        headers, key = capture_order(source.header for source in by_uid.values() if source.header)
        found.append(Examination([by_uid[header.uid] for header in headers], key))
    return found


def is_paperwork(picture: Picture) -> bool:
    return picture.seconds is None and not shows_mucosa(clean_pixels(picture.pixels).pixels)


def describe(source: Source, picture: Picture) -> str:
    if picture.seconds is not None:
        return f"{source.path} at {picture.seconds:.2f} s"
    return f"{source.path} frame {picture.number}" if picture.number > 1 else str(source.path)


@contextmanager
def naming(file: Path) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{file}: {error}") from None
