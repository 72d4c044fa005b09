"""What the ledger holds."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from pydantic import ConfigDict, Field

from endorank.media.header import Header
from endorank.values import Value


class State(StrEnum):
    """Where the bridge stands with a study."""

    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"


class PacsStudy(Value):
    """A study of the PACS, and how the bridge's work on it stands."""

    study: str  # its pseudonym
    study_uid: str
    accession: str
    patient_id: str
    patient: str  # the pseudonym
    state: State
    why: str  # it is in this state, in words
    due: float  # seconds since 1970
    attempts: int
    changes: int  # arrivals and requests so far


class SentFrame(Value):
    """What the ledger keeps of a frame that the service has."""

    key: str | None  # none if it was withheld
    number: int  # within its DICOM object
    seconds: float | None


class Instance(Value):
    """A DICOM object. It outlives its file, so that a later revision can name frames that the service has."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    header: Header
    reader_settings: str = Field(alias="recipe")  # the sampling rate and the masks
    frames: list[SentFrame]
    withheld: int  # pictures that are not endoscopy


class FrameOrigin(NamedTuple):
    """The DICOM object that a frame came from, and its number there."""

    header: Header
    number: int


class Revision(Value):
    """A study as it stood when it was scored, and the results that belong to that."""

    number: int
    study_id: str  # on the platform
    patient: str  # the pseudonym
    images: str  # a digest of the instances and how they were read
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
    rules_version: int = 1  # by which its files were read and its summary made

    def origins(self) -> list[FrameOrigin]:
        """Where each frame came from. By index, since frames were numbered in just this order."""
        return [FrameOrigin(one.header, sent.number) for one in self.instances for sent in one.frames]
