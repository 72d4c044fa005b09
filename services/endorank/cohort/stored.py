"""The table of studies that a service has stored."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice

from endorank.client import Client
from endorank.cohort.outcome import NoCurve, Outcome, without_frames
from endorank.cohort.table import StudyTable
from endorank.cohort.visit import Visit
from endorank.errors import NotFound
from endorank.studies.messages import StudyInfo


def stored_table(client: Client, search: str = "", limit: int | None = None) -> StudyTable:
    """The studies that a search finds, newest first. A patient's first day counts even if it is not among them."""
    all_studies = list(client.studies())
    firsts = _first_studies(all_studies)
    found = client.studies(search) if search else all_studies

    @cache
    def outcome_of(info: StudyInfo) -> Outcome | None:
        with suppress(NotFound):  # it was deleted meanwhile
            return _outcome(client, info)
        return None

    rows = []
    for info in islice(found, limit):
        outcome = outcome_of(info)
        first = firsts.get(info.patient_id) if info.day is not None else None
        if outcome:
            rows.append((outcome, outcome_of(first) if first else None))
    return StudyTable(rows)


def _first_studies(studies: Iterable[StudyInfo]) -> dict[str | None, StudyInfo]:
    """Each patient's study with the earliest day. If that day was sent again, the newest complete one."""
    dated = [info for info in studies if info.patient_id and info.day is not None]
    dated.sort(key=lambda info: (info.day, not info.complete, -info.study_number))
    return {info.patient_id: info for info in reversed(dated)}


def _outcome(client: Client, info: StudyInfo) -> Outcome:
    received: dict[str, str | None] = {"created_at": info.created_at.isoformat(timespec="seconds")}
    visit = Visit(patient_id=info.patient_id or "", day=info.day, study_id=info.study_id, others=received)
    if not info.complete:  # what is missing may be its worst part
        return Outcome(visit, info.model_id, no_curve=NoCurve.INCOMPLETE)
    return Outcome(visit, info.model_id, curve=without_frames(client.study(info.study_id).curve))
