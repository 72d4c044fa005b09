"""Where a cohort's evidence is thin, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from endorank.cohort.order import names_run_backwards
from endorank.cohort.outcome import NoCurve, Outcome
from endorank.cohort.patients import Patient
from endorank.studies.messages import Evidence

_MAX_NAMED = 8


def cautions_of(patients: Sequence[Patient]) -> Iterator[str]:
    """Each caution that applies, with the examinations or the patients that it is about."""
    outcomes = [outcome for patient in patients for outcome in patient.course]
    by_examination = {
        "Could not be scored, so not evaluable until the cause is mended": [
            one for one in outcomes if one.no_curve is NoCurve.FAILED
        ],
        "Scored without some pictures that could not be read": [
            one for one in outcomes if one.curve and not one.was_read_whole
        ],
        "The very same files as another examination": list(_copies(outcomes)),
    }
    by_patient = {
        "Only one examination, which is both the first and the last, so there is no follow-up": [
            patient for patient in patients if len(patient.course) == 1
        ],
        "No days or numbered visits tell the order of the examinations, so it is that of the manifest's rows": [
            patient for patient in patients if not patient.is_order_stated
        ],
        "The visits' names give another order than their days, and the days were followed": [
            patient for patient in patients if names_run_backwards([one.visit for one in patient.course])
        ],
        "The last examination is of another visit than most patients', and may be an early one": (
            _with_other_last_visit(patients)
        ),
        "Followed for under half as many days as is usual in this cohort": _with_short_follow_up(patients),
        "One worst grade is from a still or a freeze and the other from moving video, which reads lower": [
            patient for patient in patients if _has_unlike_evidence(patient)
        ],
        "A responder whose last examination has a caution, or a segment with no grade, so disease may be unseen": [
            patient for patient in patients if patient.is_responder and _has_caution(patient.last)
        ],
    }
    for what, examinations in by_examination.items():
        if examinations:
            yield _sentence(what, "examination", [one.visit.name for one in examinations])
    for what, some in by_patient.items():
        if some:
            yield _sentence(what, "patient", [patient.id for patient in some])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _sentence(what: str, noun: str, names: Sequence[str]) -> str:
    named = ", ".join(names[:_MAX_NAMED])
    if len(names) > _MAX_NAMED:
        named += " and more"
    return f"{what}: {counted(len(names), noun)} ({named})."


def _copies(outcomes: Sequence[Outcome]) -> Iterator[Outcome]:
    by_files = defaultdict(list)
    for outcome in outcomes:
        by_files[outcome.files_hash].append(outcome)
    for files_hash, alike in by_files.items():
        if files_hash and len(alike) > 1:
            yield from alike


def _with_other_last_visit(patients: Sequence[Patient]) -> list[Patient]:
    """Of the patients who were followed up at a named visit, those whose last is not the commonest."""
    by_visit = defaultdict(list)
    for patient in patients:
        if len(patient.course) > 1 and patient.last.visit.label:
            by_visit[patient.last.visit.label.casefold()].append(patient)
    commonest_first = sorted(by_visit.values(), key=len, reverse=True)
    return [patient for group in commonest_first[1:] for patient in group]


def _with_short_follow_up(patients: Sequence[Patient]) -> list[Patient]:
    followed = [(patient, patient.days_followed) for patient in patients if patient.days_followed]
    usual = median(days for _, days in followed) if followed else 0
    return [patient for patient, days in followed if days < usual / 2]


def _has_unlike_evidence(patient: Patient) -> bool:
    results = [outcome.result for outcome in (patient.first, patient.last) if outcome.result]
    return len({result.peaks[0].evidence is Evidence.VIDEO for result in results}) > 1


def _has_caution(outcome: Outcome) -> bool:
    if outcome.curve is None:
        return False
    has_unseen_segment = any(not segment.evaluable for segment in outcome.curve.segments)
    return has_unseen_segment or bool(outcome.curve.summary.cautions)
