"""How well a model agrees with doctors' grades, with 95% intervals that resample patients."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from endorank.adaptation.cases import Case, Tuning
from endorank.cohort.statistics import Share, by_patient
from endorank.datasets.splits import is_named
from endorank.errors import InvalidInput
from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import TOP_MAYO_GRADE, Grade, level_names
from endorank.training.metrics import (
    accuracy_by_grades,
    confidence_gap,
    evaluate,
    mean_accuracies,
    quadratic_kappa,
)
from endorank.values import Value

FEW_PATIENTS = 10  # with fewer, a bootstrap's intervals are far too narrow
NOTABLE_WITHHELD_SHARE = 0.2

Statistic = Callable[[NDArray[np.intp]], float]  # of the cases with these numbers; NaN where it is undefined


class Withheld(Value):
    """How many of some cases a user would get no grade for."""

    cases: int
    withheld: int
    share: float
    interval: tuple[float, float]
    reasons: dict[str, int]


class Evaluation(Value):
    """A model's results on a site's cases. A figure is None where the cases do not allow it."""

    unit: str  # what a case is: "frames" or "examinations"
    graded: int
    scored: int  # of those; the figures and the confusion table are of these
    patients: int
    overall: float | None = None
    neighbouring: float | None = None
    kappa: float | None = None
    same_grade: float | None = None
    bias: float | None = None  # the model's grade minus the doctor's
    calibration_error: float | None = None
    intervals: dict[str, tuple[float, float]]  # by the figure's name
    by_grades: dict[str, float]  # pair accuracy, under names such as "1 v 2"
    confusion: dict[str, dict[str, int]]  # by the doctor's grade, and then the model's
    withheld: Withheld  # of all graded cases
    withheld_by_grade: dict[str, Withheld]
    withheld_unusable: dict[str, Withheld]  # rightly, by DATA's reason
    cautions: list[str]


class _Scored(NamedTuple):
    """A graded case that has a score."""

    patient: str
    grade: Grade
    score: float
    calibration: Calibration | None


def evaluate_cases(tuned: Sequence[tuple[Case, Tuning]], plain_images: bool) -> Evaluation:
    """Evaluate cases, each under its own tuning, as cross-validation needs."""
    findings = {case: case.finding(tuning) for case, tuning in tuned}
    graded = [case for case in findings if case.grade]
    if not graded:
        raise InvalidInput("there is nothing with a grade to test on")
    scored = []
    for case, tuning in tuned:
        score = findings[case].score
        if case.grade and score is not None:
            scored.append(_Scored(case.patient, case.grade, score, tuning.calibration))
    scored.sort(key=lambda one: one.score)  # every resample is then in order, and quick to rank

    def withheld_of(cases: Iterable[Case]) -> Withheld:
        return _withheld([(case.patient, findings[case].withheld) for case in cases])

    figures = {}
    intervals = {}
    for name, statistic in (_pair_statistics(scored) | _grade_statistics(scored)).items():
        value, low, high = by_patient(statistic, [one.patient for one in scored])
        figures[name] = None if math.isnan(value) else value
        if low is not None and high is not None:
            intervals[name] = (low, high)

    metrics = evaluate([one.score for one in scored], [one.grade for one in scored])
    grades = sorted({case.grade for case in graded if case.grade})
    reasons = sorted({case.unusable for case in findings if case.unusable})
    withheld = withheld_of(graded)
    return Evaluation(
        unit="examinations" if graded[0].is_examination else "frames",
        graded=len(graded),
        scored=len(scored),
        patients=len({case.patient for case in graded}),
        **figures,
        intervals=intervals,
        by_grades=metrics.by_grades if metrics else {},
        confusion=_confusion(scored, plain_images),
        withheld=withheld,
        withheld_by_grade={
            str(grade): withheld_of(case for case in graded if case.grade == grade) for grade in grades
        },
        withheld_unusable={
            reason: withheld_of(case for case in findings if case.unusable == reason) for reason in reasons
        },
        cautions=list(_cautions(graded, withheld, plain_images)),
    )


def _pair_statistics(scored: Sequence[_Scored]) -> dict[str, Statistic]:
    """The measures of order."""
    if not scored:
        return {}
    scores = np.array([one.score for one in scored])
    levels = np.array([one.grade.value for one in scored])

    def accuracies(rows: NDArray[np.intp]) -> tuple[float, float]:
        by_grades = accuracy_by_grades(scores[rows], levels[rows])
        return mean_accuracies(by_grades) if by_grades else (math.nan, math.nan)

    return {"overall": lambda rows: accuracies(rows)[0], "neighbouring": lambda rows: accuracies(rows)[1]}


def _grade_statistics(scored: Sequence[_Scored]) -> dict[str, Statistic]:
    """The measures of agreement, if there is a calibration. A grade between two levels counts as the nearer."""
    readings = [_read(one.score, one.calibration) for one in scored if one.calibration]
    if not readings:
        return {}
    estimated, likeliest, confidence = np.array(readings).T
    ends = np.array([one.grade for one in scored])  # [cases, 2]
    low, high = ends.T
    error = estimated - estimated.clip(low, high)
    likeliest_is_right = (low <= likeliest) & (likeliest <= high)

    def kappa(rows: NDArray[np.intp]) -> float:
        has_one_grade = (ends[rows] == ends[rows[0]]).all()
        return math.nan if has_one_grade else quadratic_kappa(estimated[rows], ends[rows])

    return {
        "kappa": kappa,
        "same_grade": lambda rows: float(np.mean(error[rows] == 0)),
        "bias": lambda rows: float(error[rows].mean()),
        "calibration_error": lambda rows: confidence_gap(confidence[rows], likeliest_is_right[rows]),
    }


def _read(score: float, calibration: Calibration) -> tuple[int, int, float]:
    """A score's estimated level, its likeliest level, and the probability of that."""
    (estimated,) = calibration.grades([score])
    (probabilities,) = calibration.probabilities([score])
    return estimated, calibration.levels[probabilities.argmax()], probabilities.max()


def _confusion(scored: Sequence[_Scored], plain_images: bool) -> dict[str, dict[str, int]]:
    counts: Counter[tuple[Grade, str]] = Counter()
    columns: set[str] = set()
    for _, grade, score, calibration in scored:
        if calibration:
            names = level_names(calibration.levels, plain_images)
            (level,) = calibration.grades([score])
            counts[grade, names[calibration.levels.index(level)]] += 1
            columns.update(names)
    grades = sorted({grade for grade, _ in counts})
    return {str(grade): {name: counts[grade, name] for name in natsorted(columns)} for grade in grades}


def _withheld(cases: Sequence[tuple[str, str | None]]) -> Withheld:
    """The share that is withheld, given each case's patient and the reason, if any."""
    patients = [patient for patient, _ in cases]
    is_withheld = np.array([reason is not None for _, reason in cases])
    share, low, high = by_patient(lambda rows: float(is_withheld[rows].mean()), patients)
    if low is None or high is None:  # every resample is alike, as when none is withheld
        count = len(set(patients))
        _, low, high = Share(round(share * count), count).estimate()
    return Withheld(
        cases=len(cases),
        withheld=int(is_withheld.sum()),
        share=share,
        interval=(low, high),
        reasons=dict(Counter(reason for _, reason in cases if reason).most_common()),
    )


def _cautions(graded: Sequence[Case], withheld: Withheld, plain_images: bool) -> Iterator[str]:
    above_mayo = sorted(case.grade for case in graded if case.grade and case.grade.high > TOP_MAYO_GRADE)
    if above_mayo and not plain_images:
        yield (
            f"Grades up to {above_mayo[-1]} are counted as levels, though the Mayo scale ends at {TOP_MAYO_GRADE}: "
            f"{len(above_mayo)} of {len(graded)}. If that is a code for no grade, leave those cells empty."
        )
    if unnamed := sum(not is_named(case.patient) for case in graded):
        yield (
            f"{unnamed} frames have no patient_id, so each counts as a patient. "
            "The intervals are then too narrow, and held-out figures optimistic."
        )
    if len({case.patient for case in graded}) < FEW_PATIENTS:
        yield f"With fewer than {FEW_PATIENTS} patients, neither the figures nor their intervals are reliable."
    if withheld.share >= NOTABLE_WITHHELD_SHARE:
        yield f"The model gives no grade to {withheld.share:.0%} of what the doctors graded."
