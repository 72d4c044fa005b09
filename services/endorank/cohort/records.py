"""What a run leaves beside each curve, so that the next run can tell whether the curve still holds."""

import hashlib
import json
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from endorank import __version__
from endorank.cohort.visit import Visit
from endorank.media.examinations import Examination
from endorank.media.reader import Reader
from endorank.studies.curve import SUMMARY_VERSION
from endorank.studies.messages import Curve, Mark
from endorank.values import Value

_RECORD_FILE = "scored.json"
_CURVE_FILES = ("curve.csv", "curve.json", "curve.png", "summary.csv")


class Basis(Value):
    """All that a curve depends on. A doctor's grade and an arm are no part of it."""

    release: str = __version__
    summary_version: int = SUMMARY_VERSION
    model_id: str
    study_id: str
    inputs_hash: str
    marks: tuple[Mark, ...]  # the sheet's
    stored_hash: str | None  # of the service's copy, if it was scored there


class Record(Value):
    """A finished curve, without its frames, and its basis."""

    basis: Basis
    curve: Curve


def recall(folder: Path) -> Record | None:
    """What the folder was last written from, if that can be told."""
    try:
        return Record.model_validate_json((folder / _RECORD_FILE).read_bytes())
    except (FileNotFoundError, ValidationError):  # it may be cut short, or another release's
        return None


def has_curve_files(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _CURVE_FILES)


def remember(folder: Path, record: Record) -> None:
    """Vouch for the folder's files, which must be written by now."""
    (folder / _RECORD_FILE).write_text(record.model_dump_json(), "utf-8")


def forget(folder: Path) -> None:
    """Stop vouching for the folder's files, before they are written again."""
    (folder / _RECORD_FILE).unlink(missing_ok=True)


def delete_curve_files(folder: Path) -> None:
    """Delete a curve that no longer holds, so that it cannot pass for a new one if scoring fails."""
    for name in _CURVE_FILES:
        (folder / name).unlink(missing_ok=True)
    for heat_map in folder.glob("heat-?.png"):
        heat_map.unlink()


def files_hash(examination: Examination) -> str:
    """A hash of its files' contents, in capture order. Sizes and times can stay the same when a file changes."""
    hashes = []
    for source in examination.sources:
        for path in source.paths:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return _hash(hashes)


def inputs_hash(visit: Visit, examination: Examination, its_files_hash: str, reader: Reader) -> str:
    """A hash of all that decides which frames are sent, and for whom."""
    masks = [reader.masks(source.header.device if source.header else None) for source in examination.sources]
    return _hash([visit.patient_id, visit.day, its_files_hash, float(reader.fps), masks])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value)).encode()).hexdigest()
