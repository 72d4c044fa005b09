"""List a data set's files, from a table or from a folder."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from endorank.datasets import hyperkvasir, limuc
from endorank.datasets.entry import Entry, parse_fold, parse_id, parse_split
from endorank.datasets.folders import list_folder
from endorank.datasets.paths import Paths
from endorank.datasets.reasons import reason_in, with_one_spelling
from endorank.ranker.grades import Grade
from endorank.ranker.provenance import PublicSet
from endorank.tables import TABLE_SUFFIXES, read_table


def list_entries(data: Path) -> list[Entry]:
    """The files of DATA, which is a folder, a table, or a single video or DICOM file."""
    if data.is_dir():
        return list_folder(data)
    if _is_recording(data):
        return [Entry(data.resolve())]
    if hyperkvasir.is_own_table(data):
        return hyperkvasir.list_table(data)
    return read_table(data, ["path"], partial(_entry_from_row, Paths(data)))


def list_together(data: Sequence[Path]) -> list[Entry]:
    """The files of several DATA, as one data set. A file that two of them have is taken from the first."""
    entries: list[Entry] = []
    for source in data:
        earlier = {entry.path for entry in entries}
        entries += [entry for entry in list_entries(source) if entry.path not in earlier]
    entries = limuc.without_copies(entries)
    entries = limuc.with_patients_apart(entries)
    return with_one_spelling(entries)


def public_sets_in(entries: Sequence[Entry]) -> list[PublicSet]:
    """The public sets that these files are from, as far as their names show, whichever table lists them."""
    found = {entry.published for entry in entries}
    if any(hyperkvasir.grade_of(entry.path.parent.name) for entry in entries):
        found.add(hyperkvasir.HYPERKVASIR)
    if any(limuc.patient_of(entry.path) for entry in entries):
        found.add(limuc.LIMUC)
    return [public for public in (hyperkvasir.HYPERKVASIR, limuc.LIMUC) if public in found]


def _is_recording(file: Path) -> bool:
    """Whether a file is a video or DICOM."""
    if file.suffix.lower() in TABLE_SUFFIXES:
        return False
    # Imported here, because a server uses this module and has no use for pydicom.
    from endorank.media.sources import identify, naming

    with naming(file):
        return not identify(file).is_still_file


def _entry_from_row(paths: Paths, cells: dict[str, str]) -> Entry:
    reason = reason_in(cells)
    is_graded = "grade" in cells and reason is None  # a grade of what cannot be judged is a guess
    return Entry(
        path=paths.find(cells["path"]),
        grade=Grade.parse(cells["grade"]) if is_graded else None,
        unusable=reason,
        patient_id=parse_id(cells["patient_id"]) if "patient_id" in cells else None,
        study_id=parse_id(cells["study_id"]) if "study_id" in cells else None,
        split=parse_split(cells["split"]) if "split" in cells else None,
        fold=parse_fold(cells["fold"]) if "fold" in cells else None,
        listed=True,
    )
