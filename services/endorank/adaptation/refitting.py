"""Fit a model's grades, and its limit for `unfamiliar`, to a site."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from endorank.adaptation.cases import Case, Tuning
from endorank.adaptation.distances import with_max_distance
from endorank.adaptation.evaluation import Evaluation, evaluate_cases
from endorank.datasets.splits import even_folds
from endorank.errors import NotReady
from endorank.ranker.calibration import Calibration, calibrate
from endorank.ranker.grades import Grade, missing_levels_warning
from endorank.ranker.model import Model
from endorank.ranker.provenance import Fit, Recalibration, recalibrated
from endorank.training.gate import FAR_SHARE, MIN_USABLE_FRAMES

# Nobody has vouched for each frame of an examination, and some of any video are rightly unfamiliar.
FAR_SHARE_OF_EXAMINATIONS = 0.05


class Refit(NamedTuple):
    """A model that is fitted to a site, and the fit before and after on cases that were held out."""

    model: Model
    record: Recalibration
    before: Evaluation
    after: Evaluation
    is_cross_validated: bool  # else the test rows were held out
    cautions: list[str]


def refit(model: Model, cases: Sequence[Case]) -> Refit:
    """Fit to all cases but the test rows, and measure on those.

    With no test rows, fit to all, and measure by cross-validation over patients.
    """
    old = Tuning(model.card.calibration)
    test = [case for case in cases if case.is_test]
    is_cross_validated = not _graded(test)
    fitted_to = cases if is_cross_validated else _without(test, cases)
    if not _graded(fitted_to):
        raise NotReady("only test rows have a grade, and those are never fitted to; --all-rows uses them")
    new = _fitted(fitted_to, old)
    held_out = list(_cross_validated(cases, old)) if is_cross_validated else [(case, new) for case in test]

    plain_images = model.card.preprocessing.plain_images
    before = evaluate_cases([(case, old) for case, _ in held_out], plain_images)
    after = evaluate_cases(held_out, plain_images)
    record = Recalibration(
        grades_used=_count_used(fitted_to, new),
        grades_given=len(_graded(cases)),
        unit=after.unit,
        raised_limit=new.max_distance is not None,
        before=_fit_of(before),
        after=_fit_of(after),
    )
    provenance = recalibrated(model.card.provenance, record)
    if new.max_distance is not None:
        model = with_max_distance(model, new.max_distance)
    model = model.amended(calibration=new.calibration, provenance=provenance)
    cautions = [*after.cautions, *_cautions(model, record, before, after)]
    return Refit(model, record, before, after, is_cross_validated, cautions)


def _without(held_out: Sequence[Case], cases: Sequence[Case]) -> list[Case]:
    """The cases that are neither held out nor a copy of one that is."""
    excluded = set(held_out)
    copied = {case.pictures for case in held_out if case.pictures}
    return [case for case in cases if case not in excluded and case.pictures not in copied]


def _fitted(cases: Sequence[Case], old: Tuning) -> Tuning:
    graded = _graded(cases)
    tuning = old._replace(max_distance=_raised_limit(graded))
    # An examination's worst score depends a little on the width of a grade, so the second round uses the new one.
    for _ in range(2):
        tuning = tuning._replace(calibration=_calibration(graded, tuning))
    return tuning


def _calibration(graded: Sequence[Case], tuning: Tuning) -> Calibration:
    points = _scores_and_grades(graded, tuning)
    is_examinations = any(case.is_examination for case in graded)
    unit = "evaluable examinations" if is_examinations else "graded frames"
    return calibrate([score for score, _ in points], [grade for _, grade in points], unit)


def _scores_and_grades(cases: Sequence[Case], tuning: Tuning) -> list[tuple[float, Grade]]:
    """What a calibration is fitted to. As in training, that is no flawed frame, whose score means little."""
    points = []
    for case in cases:
        score = case.finding(tuning).score
        if case.grade and score is not None and not case.is_flawed_frame:
            points.append((score, case.grade))
    return points


def _raised_limit(graded: Sequence[Case]) -> float | None:
    """The distance that few of these cases' frames exceed. None if the old limit will do, or there are too few.

    A limit is never lowered, since a few patients do not show how much a site's frames vary.
    """
    far = [distance for case in graded for distance in case.distances.values()]
    near = [0.0 for case in graded for row in case.rows if row.assessable]  # somewhere below the old limit
    if len(far) + len(near) < MIN_USABLE_FRAMES:
        return None
    far_share = FAR_SHARE_OF_EXAMINATIONS if graded[0].is_examination else FAR_SHARE
    # "lower" never takes the farthest frame, so that one stray picture cannot open the gate.
    return float(np.quantile(near + far, 1 - far_share, method="lower")) or None


def _cross_validated(cases: Sequence[Case], old: Tuning) -> Iterator[tuple[Case, Tuning]]:
    """Each case, with a tuning that was fitted without its patient."""
    worst_grades: dict[str, float] = {}
    for case in cases:
        grade = case.grade.value if case.grade else -1
        worst_grades[case.patient] = max(grade, worst_grades.get(case.patient, grade))
    fold_of = even_folds(worst_grades)
    for fold in sorted(set(fold_of.values())):
        held_out = [case for case in cases if fold_of[case.patient] == fold]
        try:
            tuning = _fitted(_without(held_out, cases), old)
        except NotReady as error:
            raise NotReady(f"grade more patients: with some held out to check the fit, {error}") from None
        yield from ((case, tuning) for case in held_out)


def _graded(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.grade]


def _count_used(cases: Sequence[Case], tuning: Tuning) -> int:
    """How many of the cases' grades took part in the calibration."""
    grades = [grade for _, grade in _scores_and_grades(cases, tuning)]
    return sum(map(tuning.calibration.has_level_for, grades)) if tuning.calibration else 0


def _fit_of(evaluation: Evaluation) -> Fit:
    return Fit(
        kappa=evaluation.kappa,
        calibration_error=evaluation.calibration_error,
        withheld=evaluation.withheld.share,
    )


def _cautions(model: Model, record: Recalibration, before: Evaluation, after: Evaluation) -> Iterator[str]:
    card = model.card
    levels = card.calibration.levels if card.calibration else ()
    if warning := missing_levels_warning(levels, card.preprocessing.plain_images):
        yield warning
    if before.kappa is not None and after.kappa is not None and after.kappa < before.kappa:
        others = "" if before.scored == after.scored else ", though it is of other examinations"
        yield f"Kappa is lower than before{others}. The old grades may be the better ones."
    if record.raised_limit and not after.withheld_unusable:
        yield (
            "The higher limit also lets more unusable frames through. "
            "To see how many, evaluate it on frames with an `unusable` column."
        )
