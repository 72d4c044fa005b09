"""List a data set's images, from a CSV or from the folder layouts of LIMUC and HyperKvasir."""

import re
import unicodedata
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from endorank.datasets.paths import Paths
from endorank.errors import InvalidInput
from endorank.frames.files import picture_files
from endorank.ranker.grades import Grade
from endorank.tables import read_table
from endorank.values import Word

_GRADE_FOLDER = re.compile(r"(?:mayo[ _-]?|ulcerative-colitis-grade-)(\d(?:-\d)?)", re.IGNORECASE)
_LIMUC_NAME = re.compile(r"UC_patient_(\d+)_")


class Split(Word):
    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


_SPLIT_WORDS = {"train": Split.TRAINING, "val": Split.VALIDATION, "valid": Split.VALIDATION} | {
    split.value: split for split in Split
}


@dataclass(frozen=True)
class Entry:
    path: Path
    grade: Grade | None = None
    patient_id: str | None = None
    study_id: str | None = None
    split: Split | None = None
    fold: int | None = None
    listed: bool = False  # in a CSV, so its patient is no guess from a folder's name


def list_entries(data: Path) -> list[Entry]:
    if not data.is_dir():
        if _is_recording(data):
            return [Entry(data.resolve())]
        return read_table(data, ["path"], partial(_from_cells, Paths(data)))
    entries = [_from_layout(data, file) for file in picture_files([data])]
    # HyperKvasir keeps polyps and other findings beside its colitis grades.
    entries = [entry for entry in entries if entry.grade is not None] or entries
    if not entries:
        raise InvalidInput(f"{data} holds no images")
    return entries


def canonical_id(text: str) -> str:
    """Ids that look the same are the same, or a patient could be in two splits, or escape deletion."""
    return " ".join(unicodedata.normalize("NFC", text).split()).encode(errors="backslashreplace").decode()


def _is_recording(file: Path) -> bool:
    # Imported here, because a server uses this module and has no use for pydicom.
    from endorank.media.examinations import naming
    from endorank.media.sources import identify

    with naming(file):
        return not identify(file).is_still_file


def _from_cells(paths: Paths, cells: dict[str, str]) -> Entry:
    split, fold = cells.get("split"), cells.get("fold")
    if split and split.lower() not in _SPLIT_WORDS:
        raise InvalidInput(f"split {split!r} is not train, validation or test")
    if fold and not re.fullmatch(r"\d{1,6}([.,]0+)?", fold):
        raise InvalidInput(f"fold {fold!r} is not a whole number")
    return Entry(
        path=paths.find(cells["path"]),
        grade=Grade.parse(cells["grade"]) if "grade" in cells else None,
        patient_id=canonical_id(cells.get("patient_id", "")) or None,
        study_id=canonical_id(cells.get("study_id", "")) or None,
        split=_SPLIT_WORDS[split.lower()] if split else None,
        fold=int(float(fold.replace(",", "."))) if fold else None,
        listed=True,
    )


def _from_layout(root: Path, file: Path) -> Entry:
    grade = _GRADE_FOLDER.fullmatch(file.parent.name)
    above = file.relative_to(root).parts[: -2 if grade else -1]
    patient_id = None
    if named := _LIMUC_NAME.match(file.name):
        patient_id = named[1]
    elif above and not file.parent.name.lower().startswith("ulcerative"):
        patient_id = canonical_id(above[-1] if grade else above[0])
    return Entry(
        path=file.resolve(),
        grade=Grade.parse(grade[1]) if grade else None,
        patient_id=patient_id,
        split=Split.TEST if "test_set" in above else None,
    )
