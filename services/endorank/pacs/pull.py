"""Fetch a study with C-FIND and C-MOVE. The running bridge receives it."""

import re

from pydicom import Dataset
from pydicom.uid import UID
from pynetdicom import Association

from endorank.errors import InvalidInput, NotFound, NotReady, Unavailable
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import associated
from endorank.pacs.settings import PacsSettings

_FIND, _MOVE = UID("1.2.840.10008.5.1.4.1.2.2.1"), UID("1.2.840.10008.5.1.4.1.2.2.2")  # study root
_PENDING = (0xFF00, 0xFF01)


def pull(settings: PacsSettings, ledger: Ledger, name: str) -> dict[str, int]:
    """By accession number or study UID. Returns each study's pseudonym and its number of instances."""
    if not settings.source:
        raise InvalidInput("set `source` to the PACS to pull from")
    if not re.fullmatch(r"[^*?\\]{1,64}", name := name.strip()):
        raise InvalidInput("give one accession number or study UID, with no wildcard")
    with associated(settings, settings.source, _FIND, _MOVE) as association:
        association.dimse_timeout = 3600  # a PACS says nothing while it sends a long video
        pulled = {}
        for study_uid, accession in _studies(association, name).items():
            uids = _instances(association, study_uid)
            study = ledger.expect(study_uid, accession, uids, settings.quiet_seconds)
            query = _query("STUDY", StudyInstanceUID=study_uid)
            *_, (status, _) = association.send_c_move(query, settings.ae_title, _MOVE)
            if missing := ledger.missing(study):  # whatever the PACS claims
                raise NotReady(
                    f"{missing} of {len(uids)} instances did not arrive ({_describe(status)}); "
                    f"is the bridge running, and does the PACS know {settings.ae_title}'s address?"
                )
            ledger.request(study_uid)
            pulled[study] = len(uids)
        return pulled


def _studies(association: Association, name: str) -> dict[str, str]:
    blank = {"StudyInstanceUID": "", "AccessionNumber": "", "PatientID": ""}
    for key in ("StudyInstanceUID", "AccessionNumber")[0 if re.fullmatch(r"\d+(\.\d+)+", name) else 1 :]:
        # A PACS that cannot match on a key answers with everything.
        found = [one for one in _find(association, "STUDY", **blank | {key: name}) if one.get(key) == name]
        if len({one.get("PatientID") for one in found}) > 1:
            raise InvalidInput("several patients have this accession number; pull by study UID")
        if found:
            return {one.StudyInstanceUID: str(one.get("AccessionNumber") or "") for one in found}
    raise NotFound("the PACS has no study with this accession number or UID")


def _instances(association: Association, study_uid: str) -> set[str]:
    uids = {
        str(instance.SOPInstanceUID)
        for series in _find(association, "SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="")
        for instance in _find(
            association,
            "IMAGE",
            StudyInstanceUID=study_uid,
            SeriesInstanceUID=series.SeriesInstanceUID,
            SOPInstanceUID="",
        )
    }
    counted = _find(association, "STUDY", StudyInstanceUID=study_uid, NumberOfStudyRelatedInstances="")
    stated = max((int(one.get("NumberOfStudyRelatedInstances") or 0) for one in counted), default=0)
    if len(uids) < max(stated, 1):
        raise NotReady(f"the PACS lists {len(uids)} of {stated} instances; raise its limit on C-FIND results")
    return uids


def _find(association: Association, level: str, **keys: str) -> list[Dataset]:
    answers = list(association.send_c_find(_query(level, **keys), _FIND))
    if (last := answers[-1][0]).get("Status") != 0:
        raise Unavailable(f"the PACS did not finish a query ({_describe(last)})")
    return [found for status, found in answers if status.get("Status") in _PENDING and found]


def _query(level: str, **keys: str) -> Dataset:
    query = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        setattr(query, keyword, value)
    if not "".join(keys.values()).isascii():
        query.SpecificCharacterSet = "ISO_IR 192"
    return query


def _describe(status: Dataset) -> str:
    return f"status 0x{status.Status:04X}" if "Status" in status else "no answer"
