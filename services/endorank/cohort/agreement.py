"""How well the model's worst grades agree with doctors' grades of the same examinations."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from endorank.cohort.outcome import Outcome
from endorank.cohort.statistics import Estimate, Share, by_patient
from endorank.ranker.grades import IMPROVED_GRADE, TOP_MAYO_GRADE, Grade
from endorank.training.metrics import quadratic_kappa


@dataclass(frozen=True)
class Agreement:
    """The examinations that a doctor graded, set against the model."""

    names: dict[int, str]  # of the model's levels
    counts: Counter[tuple[Grade, int | None]]  # by the doctor's grade and the model's, which may be none
    compared: int  # examinations, of so many
    patients: int
    between: int  # of those compared, how many have a doctor's grade such as 1-2
    off_scale: int  # examinations whose doctor's grade is above the model's scale
    measures: dict[str, tuple[int, Estimate]]  # by name: how many agree in this way, and their share
    kappa: Estimate | None
    bias: Estimate | None  # the mean of the model's grade minus the doctor's

    @property
    def doctors_grades(self) -> list[Grade]:
        return sorted({grade for grade, _ in self.counts})

    @property
    def not_evaluable(self) -> int:
        return sum(count for (_, level), count in self.counts.items() if level is None)


def agreement_of(outcomes: Sequence[Outcome], is_mayo: bool) -> Agreement | None:
    """None if no doctor gave a grade, or the model gives none."""
    curve = next((outcome.curve for outcome in outcomes if outcome.curve), None)
    graded = [(outcome.visit.grade, outcome) for outcome in outcomes if outcome.visit.grade]
    if not (graded and curve and curve.grade_levels):
        return None
    levels = curve.grade_levels
    top = max(levels[-1], TOP_MAYO_GRADE)
    on_scale = [(grade, outcome) for grade, outcome in graded if grade.high <= top]
    compared = [(grade, outcome) for grade, outcome in on_scale if outcome.result]

    patient_ids = [outcome.visit.patient_id for _, outcome in compared]
    model = np.array([outcome.worst_grade for _, outcome in compared], int)
    ends = np.array([grade for grade, _ in compared], int).reshape(-1, 2)
    # The model's lowest level also stands for those below it, and its highest for those above.
    low, high = ends.clip(levels[0], levels[-1]).T
    doctor = model.clip(low, high)  # a grade between two levels counts as the nearer

    measures = {"Same grade": model == doctor, "Within one grade": np.abs(model - doctor) <= 1}
    if is_mayo:
        measures["Same side of the response limit"] = (model <= IMPROVED_GRADE) == (doctor <= IMPROVED_GRADE)
    return Agreement(
        names=dict(zip(levels, curve.grade_names, strict=True)),
        counts=Counter((grade, outcome.worst_grade) for grade, outcome in on_scale),
        compared=len(compared),
        patients=len(set(patient_ids)),
        between=sum(grade.low != grade.high for grade, _ in compared),
        off_scale=len(graded) - len(on_scale),
        measures={name: _share(agrees, patient_ids) for name, agrees in measures.items() if compared},
        kappa=_kappa(model, doctor, patient_ids) if compared else None,
        bias=_mean(model - doctor, patient_ids) if compared else None,
    )


def _share(agrees: NDArray[np.bool_], patient_ids: list[str]) -> tuple[int, Estimate]:
    count = int(agrees.sum())
    if 0 < count < len(agrees):
        return count, _mean(agrees, patient_ids)
    patients = len(set(patient_ids))  # every resample would be alike, so each patient counts as one trial
    return count, Share(patients if count else 0, patients).estimate()


def _mean(values: np.ndarray, patient_ids: list[str]) -> Estimate:
    return by_patient(lambda rows: float(values[rows].mean()), patient_ids)


def _kappa(model: NDArray[np.int_], doctor: NDArray[np.int_], patient_ids: list[str]) -> Estimate | None:
    """Cohen's kappa with quadratic weights. It is undefined if model and doctors only ever give one grade."""
    ends = np.column_stack([doctor, doctor])

    def kappa(rows: NDArray[np.intp]) -> float:
        is_defined = np.ptp([model[rows], doctor[rows]]) > 0
        return quadratic_kappa(model[rows], ends[rows]) if is_defined else math.nan

    estimate = by_patient(kappa, patient_ids)
    return None if math.isnan(estimate.value) else estimate
