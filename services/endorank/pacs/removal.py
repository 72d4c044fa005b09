"""Taking a failed study, or a whole patient, out of the bridge."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from endorank.access.events import Erased
from endorank.client import Client
from endorank.errors import InvalidInput, NotFound
from endorank.pacs.ledger import Ledger
from endorank.pacs.records import PacsStudy
from endorank.pacs.revisions import stored_revisions
from endorank.pacs.spool import Spool


def discard(ledger: Ledger, state: Path, study: PacsStudy, *, forget: bool) -> None:
    """Delete a study's spooled files. With `forget`, its next revision has none of its earlier images either."""
    ledger.discard(study, partial(Spool(state).empty, study.study))
    revisions = ledger.revisions(study.study)
    if forget and revisions:
        ledger.save(study.study, revisions[-1].changed(instances=[]))


def find_patient(ledger: Ledger, name: str) -> str:
    """The pseudonym of the one patient whom an id, an accession number or a UID names."""
    patients = {study.patient for study in ledger.find(name) if study.patient}
    patients |= {pseudonym for _, pseudonym in ledger.imported(name)}
    if len(patients) != 1:
        raise InvalidInput(f"this names {len(patients)} patients; `pacs lookup` shows each one's pseudonym")
    return patients.pop()


def delete_patient(ledger: Ledger, state: Path, patient: str, first: Callable[[list[str]], object]) -> int:
    """Forget a patient in the ledger and the spool. Returns the number of their studies.

    `first` is given those studies' pseudonyms, to clear the service while the ledger still leads there.
    """
    with ledger.working():
        first([study.study for study in ledger.entries() if study.patient == patient])
        return ledger.delete_patient(patient, Spool(state).empty)


def delete_on_service(client: Client, patient: str, studies: list[str]) -> tuple[Erased | None, list[str]]:
    """Delete a patient on the service, and any of their studies that it holds under another patient.

    Such strays are from before the PACS corrected a patient id. Returns what was erased, and the strays' ids.
    """
    try:
        erased = client.delete_patient(patient)
    except NotFound:
        erased = None
    strays = [study_id for study in studies for study_id in stored_revisions(client, study)]
    for study_id in strays:
        client.delete_study(study_id)
    return erased, strays
