"""Score a site's DATA: a data set of frames, or a manifest of examinations."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol, TypeVar

from endorank.adaptation.cases import Case
from endorank.adaptation.distances import MeasuringModel
from endorank.batches import in_threads
from endorank.cohort.manifest import read_manifest
from endorank.cohort.marks import with_marks_from
from endorank.cohort.paths import ExaminationPaths
from endorank.cohort.visit import Visit
from endorank.datasets.entry import Entry, Split, parse_split
from endorank.datasets.listing import list_together
from endorank.datasets.paths import Paths
from endorank.datasets.splits import group_of, split_problems, with_test_fold
from endorank.errors import InvalidInput
from endorank.frames.cleaning import Frame
from endorank.frames.stills import clean_file
from endorank.ingest.masking import masks_of_files
from endorank.ingest.scoring import Progress
from endorank.ingest.scoring_here import WithModel
from endorank.media.examinations import OnSkip, one_examination
from endorank.media.sources import identify, naming
from endorank.ranker.model import Model
from endorank.studies.messages import FrameResult
from endorank.studies.pending import PendingRow, score_here, with_frame
from endorank.tables import TABLE_SUFFIXES, has_columns, read_table, refuse

Item = TypeVar("Item")


class Track(Protocol):
    """Passes items through, and can show the progress."""

    def __call__(self, items: Sequence[Item], /) -> Iterable[Item]: ...


def lists_examinations(data: Path) -> bool:
    """Whether DATA is a table that names a folder, a video or a DICOM file, and not only stills."""
    if data.suffix.lower() not in TABLE_SUFFIXES or data.is_dir() or not has_columns(data, ["path"]):
        return False
    paths = Paths(data, folders=True)

    def is_examination(cell: str | None) -> bool:
        try:
            path = paths.find(cell) if cell else None
            return path is not None and (path.is_dir() or not identify(path).is_still_file)
        except InvalidInput:  # the table's own reader reports it
            return False

    cells = read_table(data, ["path"], lambda row: row.get("path"), may_be_empty=["path"])
    return any(map(is_examination, cells))


def _test_patients(manifest: Path, visits: Sequence[Visit]) -> set[str]:
    """The patients whom a manifest's column `split` holds out. None may have other rows too."""
    test: set[str] = set()
    others: set[str] = set()
    for visit in visits:
        cell = visit.others.get("split")
        is_test = cell is not None and parse_split(cell) is Split.TEST
        (test if is_test else others).add(visit.patient_id)
    refuse(
        manifest, [f"patient {patient} is in test rows and in others" for patient in sorted(test & others)]
    )
    return test


@dataclass(frozen=True)
class CaseScorer:
    """Scores labelled files as `score --model` does. `on_skip` hears of what is left out."""

    model: Model
    loaded: MeasuringModel
    track: Track
    on_skip: OnSkip

    def frames(
        self, data: Sequence[Path], fold: int | None, *, all_rows: bool, only_test: bool
    ) -> list[Case]:
        """The frames that have a grade or a reason. With `only_test`, just the test rows if there are any.

        With `all_rows`, no row is a test row.
        """
        entries = list_together(data)
        source = data[0] if len(data) == 1 else Path("DATA")
        if not any(entry.grade for entry in entries):
            raise InvalidInput(f"{source} gives no frame a grade")
        test_rows: set[Entry] = set()
        if not all_rows:
            refuse(source, split_problems(entries, fold))
            test_rows = self._test_rows(entries, fold)
            if (test_rows or fold is not None) and not any(entry.grade for entry in test_rows):
                raise InvalidInput(f"no test row of {source} has a grade; --all-rows uses the others")
        wanted = test_rows if only_test and test_rows else set(entries)
        labelled = [entry for entry in entries if entry in wanted and (entry.grade or entry.unusable)]

        pending = in_threads(self._pending, self.track(list(enumerate(labelled))))
        rows = list(score_here(pending, self.loaded))
        distances = self.loaded.take_distances(rows)
        refuse(source, [f"{labelled[row.index].path}: {row.error}" for row in rows if row.error])
        return [
            Case(
                patient=group_of(entry, row.key or str(row.index)),
                grade=entry.grade,
                rows=[row],
                distances={row.index: distances[row.index]} if row.index in distances else {},
                unusable=entry.unusable,
                is_test=entry in test_rows,
            )
            for entry, row in zip(labelled, rows, strict=True)
        ]

    def examinations(
        self, manifest: Path, marks: Path | None, fps: float, *, all_rows: bool, only_test: bool
    ) -> list[Case]:
        """The same for the examinations that have a grade. One that cannot be read is left out."""
        visits = read_manifest(manifest)
        if marks:
            visits = with_marks_from(marks, visits)
        graded = [visit for visit in visits if visit.path and visit.grade]
        if not graded:
            raise InvalidInput(f"{manifest} gives no examination a grade")
        test_patients = set() if all_rows else _test_patients(manifest, graded)
        if only_test and test_patients:
            graded = [visit for visit in graded if visit.patient_id in test_patients]
        paths = ExaminationPaths(manifest, visits)
        scorer = WithModel(self.model, self.loaded, fps)
        cases = []
        for visit in self.track(graded):
            try:
                examination = one_examination(paths.find(str(visit.path)), self.on_skip)
                progress = Progress(lambda: None, self.on_skip, self.on_skip)
                curve = scorer.score(examination, progress, visit.marks).curve
            except InvalidInput as error:
                self.on_skip(f"the examination {visit.name}", str(error))
                self.loaded.forget_distances()
                continue
            case = Case(
                patient=f"patient {visit.patient_id}",
                grade=visit.grade,
                rows=curve.frames,
                distances=self.loaded.take_distances(curve.frames),
                is_examination=True,
                is_test=visit.patient_id in test_patients,
                marks=curve.marks,
            )
            cases.append(case)
        if not cases:
            raise InvalidInput(f"none of the graded examinations in {manifest} can be read")
        if test_patients and not any(case.is_test for case in cases):
            raise InvalidInput(f"none of the test rows of {manifest} can be read")
        return cases

    def _test_rows(self, entries: Sequence[Entry], fold: int | None) -> set[Entry]:
        """The entries that `train` would test on."""

        def group(entry: Entry) -> str:
            # A fold that is made for frames with no patient goes by their pixels.
            needs_key = fold is not None and entry.fold is None and not (entry.patient_id or entry.study_id)
            with naming(entry.path):
                return group_of(entry, self._clean(entry.path).key if needs_key else "")

        splits = with_test_fold(entries, list(in_threads(group, entries)), fold)
        return {entry for entry, split in zip(entries, splits, strict=True) if split is Split.TEST}

    def _pending(self, numbered: tuple[int, Entry]) -> PendingRow:
        index, entry = numbered
        try:
            frame = self._clean(entry.path)
        except InvalidInput as error:
            return PendingRow(FrameResult(index=index, error=str(error)))
        return with_frame(FrameResult(index=index), frame, self.loaded.square)

    @cached_property
    def _clean(self) -> Callable[[Path], Frame]:
        return partial(clean_file, plain=self.model.card.preprocessing.plain_images, masks=masks_of_files(()))
