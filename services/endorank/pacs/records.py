"""What the ledger holds."""

from datetime import datetime
from enum import StrEnum

from endorank.media.header import Header
from endorank.values import Value


class State(StrEnum):
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"


class Entry(Value):
    """A study of the PACS."""

    study: str  # its pseudonym
    study_uid: str
    accession: str
    patient_id: str
    patient: str  # the pseudonym
    state: State
    why: str
    due: float  # seconds since 1970
    attempts: int
    changes: int  # arrivals and requests so far


class SentFrame(Value):
    key: str
    number: int
    seconds: float | None


class Instance(Value):
    """Outlives its file, so that a later revision can name the frames that the platform already has."""

    header: Header
    recipe: str  # the sampling rate and the masks
    frames: list[SentFrame]
    withheld: int  # pictures that are not endoscopy


class Revision(Value):
    number: int
    study_id: str  # on the platform
    patient: str  # the pseudonym
    images: str  # a digest of the instances and their recipes
    model_id: str
    instances: list[Instance]  # in capture order
    ordered_by: str
    fps: float
    patient_tags: str  # DICOM JSON, to address the results
    created_at: datetime
    # Fixed before anything is sent, so that sending again duplicates nothing.
    report_uid: str
    report_series_uid: str
    picture_uid: str
    picture_series_uid: str
    delivered: bool = False
