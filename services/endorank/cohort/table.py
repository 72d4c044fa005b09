"""A cohort's results as tables: a row for each examination, and a row for each patient."""

import json
from collections.abc import Sequence
from typing import Any

from endorank.cohort.manifest import COLUMNS
from endorank.cohort.outcome import Outcome
from endorank.cohort.patients import Patient, tells_response
from endorank.frames.capture import Segment
from endorank.studies.messages import Curve, Summary
from endorank.studies.wording import left_out_line, mark_in_words
from endorank.tables import table_text

Row = dict[str, Any]

# What most analyses need comes first. The summary's other fields follow.
_LEADING = [
    "evaluable",
    "no_grade",
    "worst_grade",
    "worst_grade_change",
    "burden",
    "burden_change",
    "worst_score",
    "improved_probability",
    "worst_evidence",
    "model_id",
    "curve",
    "error",
    "marks",
]
_RESULT_COLUMNS = list(dict.fromkeys([*_LEADING, *Summary.model_fields]))


class StudyTable:
    """A row for each examination. Each comes with its patient's first, from which its changes are measured."""

    def __init__(self, outcomes: Sequence[tuple[Outcome, Outcome | None]]) -> None:
        curves = [outcome.curve for outcome, _ in outcomes if outcome.curve]
        ours = [*_RESULT_COLUMNS, *_spread_columns(curves)]
        theirs = dict.fromkeys(name for outcome, _ in outcomes for name in outcome.visit.others)
        self._renamed = {name: _unused(name, ours, theirs) for name in theirs}
        self.columns = [*COLUMNS, *self._renamed.values(), *ours]
        empty = dict.fromkeys(self.columns)
        self.rows = [empty | self._listed(outcome) | _found(outcome, first) for outcome, first in outcomes]

    def csv(self) -> str:
        return table_text(self.columns, ([*map(_cell, row.values())] for row in self.rows))

    def json(self) -> str:
        return json.dumps(self.rows)

    def _listed(self, outcome: Outcome) -> Row:
        """The manifest's cells."""
        visit = outcome.visit
        grade = visit.grade and (
            visit.grade.low if visit.grade.low == visit.grade.high else visit.grade.value
        )
        return {
            "path": visit.path,
            "patient_id": visit.patient_id or None,
            "day": visit.day,
            "visit": visit.label,
            "study_id": outcome.study_id or visit.study_id,
            "arm": visit.arm,
            "grade": grade,  # as a number, since a spreadsheet would open 1-2 as a date
            **{self._renamed[name]: cell for name, cell in visit.others.items()},
        }


def cohort_table(outcomes: Sequence[Outcome], patients: Sequence[Patient]) -> StudyTable:
    """The table of a manifest's examinations, in its order."""
    first_of = {patient.id: patient.first for patient in patients}
    return StudyTable([(outcome, first_of[outcome.visit.patient_id]) for outcome in outcomes])


def patients_csv(patients: Sequence[Patient]) -> str:
    """A row for each patient, with all that the report's tables by arm are made from."""
    has_responses = tells_response(patients)
    rows = [
        {
            "patient_id": patient.id,
            "arm": patient.arm,
            "examinations": len(patient.course),
            "responder": patient.is_responder if has_responses else None,
            "first_worst_grade": patient.first.worst_grade,
            "last_day": patient.last.visit.day,
            "last_visit": patient.last.visit.label,
            "last_evaluable": patient.last.result is not None,
            "last_no_grade": patient.last.no_grade,
            "last_worst_grade": patient.last.worst_grade,
            "worst_grade_change": patient.change("worst_grade"),
            "burden_change": patient.change("burden"),
        }
        for patient in patients
    ]
    return table_text(list(rows[0]), (list(row.values()) for row in rows))


def _found(outcome: Outcome, first: Outcome | None) -> Row:
    """The cells that scoring gave."""
    result = outcome.result
    cells = _summary_cells(outcome.curve) if outcome.curve else {}
    return cells | {
        "evaluable": result is not None,
        "no_grade": outcome.no_grade,
        "worst_score": result and result.worst_score,  # or else it would pass for a mild study's
        "worst_evidence": result and result.peaks[0].evidence,
        "worst_grade_change": outcome.change("worst_grade", first),
        "burden_change": outcome.change("burden", first),
        "model_id": outcome.model_id,
        "curve": outcome.folder,
        "error": outcome.error,
    }


def _summary_cells(curve: Curve) -> Row:
    """A summary's fields, and a cell for each grade's probability and share, and for each segment's grade."""
    summary = curve.summary
    cells = summary.model_dump(mode="json")
    cells["left_out"] = left_out_line(summary.left_out)
    cells["cautions"] = " ".join(summary.cautions)
    cells["marks"] = "; ".join(map(mark_in_words, curve.marks))
    by_level = zip(curve.grade_levels, summary.worst_grade_probabilities, summary.grade_shares, strict=False)
    for level, probability, share in by_level:
        cells[f"p_grade_{level}"] = probability
        cells[f"share_grade_{level}"] = share
    for part in curve.segments:
        cells[f"worst_grade_{part.segment}"] = part.worst_grade
    return cells


def _spread_columns(curves: Sequence[Curve]) -> list[str]:
    """The columns for the grades and the segments that these curves have."""
    levels = sorted({level for curve in curves for level in curve.grade_levels})
    segments = {part.segment for curve in curves for part in curve.segments}
    return [
        *(f"p_grade_{level}" for level in levels),
        *(f"share_grade_{level}" for level in levels),
        *(f"worst_grade_{segment}" for segment in Segment if segment in segments),
    ]


def _unused(name: str, ours: Sequence[str], theirs: dict[str, None]) -> str:
    """A name for a manifest's column that no result has: its own `burden` becomes `manifest_burden`."""
    new_name = name
    while new_name in ours or (new_name != name and new_name in theirs):
        new_name = f"manifest_{new_name}"
    return new_name


def _cell(value: object) -> object:
    """A value for CSV, where a list is JSON."""
    if isinstance(value, list):
        return json.dumps(value) if value else None
    return value
