"""Fetch a study with C-FIND and C-MOVE. The running bridge receives it."""

import re

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import Association

from endorank.errors import InvalidInput, NotFound, NotReady, Unavailable
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import associated
from endorank.pacs.settings import PacsSettings

# Of the study root model.
_FIND = UID("1.2.840.10008.5.1.4.1.2.2.1")
_MOVE = UID("1.2.840.10008.5.1.4.1.2.2.2")
_SUCCESS = 0x0000
_PENDING = (0xFF00, 0xFF01)
_MOVE_SECONDS = 3600  # a PACS says nothing while it sends a long video


def pull(settings: PacsSettings, ledger: Ledger, name: str) -> dict[str, int]:
    """Have the PACS send the studies with this accession number or UID to the bridge.

    Returns each study's pseudonym and its number of instances.
    """
    if not settings.source:
        raise InvalidInput("set `source` to the PACS to pull from")
    name = name.strip()
    if not re.fullmatch(r"[^*?\\]{1,64}", name):
        raise InvalidInput("give one accession number or study UID, with no wildcard")
    with associated(settings, settings.source, _FIND, _MOVE) as association:
        association.dimse_timeout = _MOVE_SECONDS
        pulled = {}
        for study_uid, accession in _studies(association, name).items():
            uids = _instances(association, study_uid)
            study = ledger.expect(study_uid, accession, uids, settings.quiet_seconds)
            status = _move(association, study_uid, settings.ae_title)
            if missing := ledger.missing(study):  # whatever the PACS claims
                raise NotReady(
                    f"{missing} of {len(uids)} instances did not arrive ({_describe(status)}); "
                    f"is the bridge running, and does the PACS know {settings.ae_title}'s address?"
                )
            ledger.request(study_uid)
            pulled[study] = len(uids)
        return pulled


def _studies(association: Association, name: str) -> dict[str, str]:
    """The accession number of each study that has this name, by its UID."""
    could_be_uid = re.fullmatch(r"\d+(\.\d+)+", name)
    found = _studies_with(association, "StudyInstanceUID", name) if could_be_uid else []
    if not found:
        found = _studies_with(association, "AccessionNumber", name)
    if not found:
        raise NotFound("the PACS has no study with this accession number or UID")
    if len({study.get("PatientID") for study in found}) > 1:
        raise InvalidInput("several patients have this accession number; pull by study UID")
    return {study.StudyInstanceUID: str(study.get("AccessionNumber") or "") for study in found}


def _studies_with(association: Association, keyword: str, value: str) -> list[Dataset]:
    keys = {"StudyInstanceUID": "", "AccessionNumber": "", "PatientID": ""}
    keys[keyword] = value
    # A PACS that cannot match on a key answers with everything.
    return [study for study in _find(association, "STUDY", **keys) if study.get(keyword) == value]


def _instances(association: Association, study_uid: str) -> set[str]:
    """The UIDs of all of a study's instances."""
    uids: set[str] = set()
    for series in _find(association, "SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID=""):
        keys = {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series.SeriesInstanceUID}
        instances = _find(association, "IMAGE", **keys, SOPInstanceUID="")
        uids.update(str(instance.SOPInstanceUID) for instance in instances)
    studies = _find(association, "STUDY", StudyInstanceUID=study_uid, NumberOfStudyRelatedInstances="")
    stated = max((int(study.get("NumberOfStudyRelatedInstances") or 0) for study in studies), default=0)
    if not uids or len(uids) < stated:
        raise NotReady(f"the PACS lists {len(uids)} of {stated} instances; raise its limit on C-FIND results")
    return uids


def _find(association: Association, level: str, **keys: str) -> list[Dataset]:
    """The matches at this level. An empty key asks for its value."""
    answers = list(association.send_c_find(_query(level, **keys), _FIND))
    final_status, _ = answers[-1]
    if final_status.get("Status") != _SUCCESS:
        raise Unavailable(f"the PACS did not finish a query ({_describe(final_status)})")
    return [found for status, found in answers if status.get("Status") in _PENDING and found]


def _move(association: Association, study_uid: str, destination: str) -> Dataset:
    """Ask the PACS to send a study, wait until it has, and return its final status."""
    answers = list(association.send_c_move(_query("STUDY", StudyInstanceUID=study_uid), destination, _MOVE))
    final_status, _ = answers[-1]
    return final_status


def _query(level: str, **keys: str) -> Dataset:
    query = Dataset()
    query.QueryRetrieveLevel = level
    for keyword, value in keys.items():
        setattr(query, keyword, value)
    if not all(value.isascii() for value in keys.values()):
        query.SpecificCharacterSet = "ISO_IR 192"  # UTF-8
    return query


def _describe(status: Dataset) -> str:
    return f"status 0x{status.Status:04X}" if "Status" in status else "no answer"
