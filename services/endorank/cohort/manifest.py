"""A manifest: the sheet that lists a cohort's examinations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from endorank.cohort.order import orders_of
from endorank.cohort.visit import Visit
from endorank.datasets.entry import parse_id
from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade
from endorank.tables import column_names, read_table, refuse
from endorank.values import Id, canonical_id

COLUMNS = ("path", "patient_id", "day", "visit", "study_id", "arm", "grade")
MAX_ARMS = 20

_REQUIRED = ("path", "patient_id")
# A spreadsheet may write 56 as 56.0. But 1.000 may be a thousand, and so is not taken for 1.
_DAY = re.compile(r"([-+]?\d{1,6})([.,]00?)?")
_ID = TypeAdapter(Id)


def read_manifest(file: Path) -> list[Visit]:
    """A manifest's rows, in its order, each with its patient's arm. All its mistakes are listed in one error."""
    other_columns = [name for name in column_names(file, _REQUIRED) if name not in COLUMNS]
    visits = read_table(file, _REQUIRED, lambda cells: _visit(cells, other_columns), may_be_empty=["path"])
    visits = _with_one_spelling_of_arms(visits)
    refuse(file, list(_contradictions(visits)))
    arms = {visit.patient_id: visit.arm for visit in visits if visit.arm}
    return [replace(visit, arm=arms.get(visit.patient_id)) for visit in visits]


def _visit(cells: dict[str, str], other_columns: Sequence[str]) -> Visit:
    if cells.keys().isdisjoint({"path", "day", "visit"}):  # or a footnote would become a patient
        raise InvalidInput("path is empty; a missed examination needs its day or its visit")
    return Visit(
        patient_id=_name(cells, "patient_id"),
        path=cells.get("path"),
        day=_parse_day(cells["day"]) if "day" in cells else None,
        label=_name(cells, "visit") if "visit" in cells else None,
        study_id=_name(cells, "study_id") if "study_id" in cells else None,
        arm=_name(cells, "arm") if "arm" in cells else None,
        grade=Grade.parse(cells["grade"]) if "grade" in cells else None,
        others={name: cells.get(name) for name in other_columns},
    )


def _name(cells: dict[str, str], column: str) -> str:
    try:
        return _ID.validate_python(parse_id(cells[column]))
    except ValidationError:
        raise InvalidInput(f"{column} must be 1 to 200 printable characters") from None


def _parse_day(cell: str) -> int:
    number = _DAY.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
    if number is None:
        raise InvalidInput(f"day {cell!r} is not a whole number; count days from the baseline, with no dates")
    return int(number[1])


def _with_one_spelling_of_arms(visits: list[Visit]) -> list[Visit]:
    """`placebo` and `Placebo` are one arm, which is spelt as it first was."""
    spellings: dict[str, str] = {}
    return [
        replace(visit, arm=spellings.setdefault(visit.arm.casefold(), visit.arm)) if visit.arm else visit
        for visit in visits
    ]


def _contradictions(visits: list[Visit]) -> Iterator[str]:
    """What is wrong between rows."""
    arms_by_patient = _grouped((visit.patient_id, visit.arm) for visit in visits)
    for patient_id, arms in arms_by_patient.items():
        if len(set(arms)) > 1:
            yield f"patient {patient_id} is in more than one arm: {', '.join(sorted(set(arms)))}"
    spellings_by_patient = _grouped((visit.patient_id.casefold(), visit.patient_id) for visit in visits)
    for spellings in spellings_by_patient.values():
        if len(set(spellings)) > 1:
            yield f"the patient ids {' and '.join(sorted(set(spellings)))} differ only in their capitals"
    patients_by_study = _grouped((visit.study_id, visit.patient_id) for visit in visits)
    for study_id, patients in patients_by_study.items():
        if len(patients) > 1:
            yield f"study_id {study_id} is in {len(patients)} rows; it names one examination, and not the trial"
    patients_by_path = _grouped(
        (visit.path and canonical_id(visit.path), visit.patient_id) for visit in visits
    )
    for path, patients in patients_by_path.items():
        if len(patients) > 1:
            yield f"path {path} is in {len(patients)} rows"
    for order in orders_of(visits):
        days = [day for row in order.rows if (day := visits[row].day) is not None]
        if days != sorted(days):
            yield f"the order of patient {visits[order.rows[0]].patient_id}'s visits is unclear; give each a day"
    arm_count = len({visit.arm for visit in visits if visit.arm})
    if arm_count > MAX_ARMS:
        yield f"it has {arm_count} arms, and the report takes at most {MAX_ARMS}"


def _grouped(pairs: Iterable[tuple[str | None, str | None]]) -> dict[str, list[str]]:
    """The values by their key, of those pairs that have both."""
    groups = defaultdict(list)
    for key, value in pairs:
        if key and value:
            groups[key].append(value)
    return groups
