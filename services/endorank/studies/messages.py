"""What is sent for a study, and what comes back. protos/endorank/v1/studies.proto describes each field."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from endorank.frames.capture import MAX_FRAMES, Segment
from endorank.frames.quality import Flaw
from endorank.values import Id, Name, Value, Word, not_blank

DAYS = range(-(2**31), 2**31)  # what the API's field can hold
BEFORE_WITHDRAWAL = "before withdrawal"  # why a withdrawal's mark excludes a frame


class Start(Value):
    """A stream's first message: which study its frames belong to."""

    study_id: Annotated[Name, AfterValidator(not_blank)]  # untrimmed, to find a study that 0.1.0 stored so
    patient_id: Id | None = None
    day: int | None = Field(None, ge=DAYS.start, lt=DAYS.stop)
    resumes: int | None = None


class Started(Value):
    """The answer to a start: what the study holds so far, and which model scores it."""

    model_id: str
    next_index: int
    missing_indices: list[int]
    complete: bool
    study_number: int


@dataclass(frozen=True, slots=True, kw_only=True)
class FrameResult:
    """One row of a curve. Not a `Value`, which takes four times the memory, since a curve may have 250,000."""

    index: int
    key: str | None = None
    time_seconds: float | None = None
    segment: Segment | None = None
    score: float | None = None
    uncertainty: float | None = None
    assessable: bool = False
    flaw: Flaw | None = None
    error: str | None = None
    smoothed: float | None = None
    grade: int | None = None
    grade_probabilities: tuple[float, ...] = ()
    unusable: str | None = None
    freeze_start: int | None = None
    dropped_before: int = 0
    source_was_lost: bool = False
    unseen_seconds: float = 0.0
    excluded: str | None = None
    severity: float | None = None
    segment_severity: float | None = None
    expired: bool = False
    # It is stored, so that freezes can be found, but it is of no use to a client.
    sketch: Annotated[bytes | None, Field(exclude=True)] = field(
        default=None, repr=False, compare=False, metadata={"sent": False}
    )


class Evidence(StrEnum):
    """What a peak's score rests on."""

    STILL = "still"
    FREEZE = "freeze"
    VIDEO = "video"


class Peak(Value):
    """One of the worst frames, with the score that ranked it."""

    index: int
    seconds: float | None = None
    score: float
    evidence: Evidence


class LeftOut(Value):
    """How many frames are not assessable for one reason."""

    flaw: Flaw | None = None
    unusable: str | None = None
    frames: int
    excluded: str | None = None


class NoGrade(StrEnum):
    """Why a study is not evaluable."""

    NOTHING_ASSESSABLE = "nothing_assessable"
    TOO_LITTLE_ASSESSABLE = "too_little_assessable"
    MODEL_DOES_NOT_FIT = "model_does_not_fit"


class Summary(Value):
    """The result and the counts of frames, for a whole study or for one segment."""

    segment: Segment | None = None
    worst_score: float | None = None
    worst_grade: int | None = None
    worst_frames: list[int]
    percent_assessable: float
    frames_received: int
    frames_scored: int
    frames_rejected: int
    frames_assessable: int
    grade_shares: list[float]
    evaluable: bool
    no_grade: NoGrade | None = None
    worst_grade_name: str | None = None
    worst_grade_probabilities: list[float] = Field(default_factory=list)
    improved_probability: float | None = None
    burden: float | None = None
    peaks: list[Peak]
    left_out: list[LeftOut]
    cautions: list[str] = Field(default_factory=list)
    frames_dropped: int = 0
    seconds_unseen: float = 0.0
    frames_to_check: list[int] = Field(default_factory=list)


class MarkKind(Word):
    """What a mark says of its frames."""

    SEGMENT = "segment"
    WITHDRAWAL = "withdrawal"
    EXCLUDE = "exclude"


class Mark(Value):
    """What a person or a system knows of a part of a study: its segment, or that it should not count.

    It is placed by time, from the start until just before the end, or by the indices of its first and last frame.
    """

    kind: MarkKind
    start_seconds: float | None = Field(None, ge=0)
    end_seconds: float | None = Field(None, ge=0)
    first_index: int | None = Field(None, ge=0, lt=MAX_FRAMES)
    last_index: int | None = Field(None, ge=0, lt=MAX_FRAMES)
    segment: Segment | None = None
    reason: Annotated[Name, AfterValidator(not_blank)] | None = None
    # The service sets these.
    number: int | None = None
    author: str | None = None
    created_at: datetime | None = None

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        times = self.start_seconds, self.end_seconds
        indices = self.first_index, self.last_index
        is_by_time = indices == (None, None)
        if not is_by_time and times != (None, None):
            raise ValueError("a mark is placed by time or by index, but not by both")
        start, end = times if is_by_time else indices
        if start is None:
            raise ValueError("a mark needs a start, or a first_index")
        if self.kind is MarkKind.WITHDRAWAL:
            if end is not None:
                raise ValueError("withdrawal has only a start; leave out what follows it with another mark")
        elif end is None:
            raise ValueError("this mark needs an end, or a last_index")
        elif end < start or (is_by_time and end == start):
            raise ValueError("a mark must end after it starts")
        return self

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        if (self.segment is None) == (self.kind is MarkKind.SEGMENT):
            raise ValueError("a mark of the kind segment needs a segment, and no other kind has one")
        if self.kind is MarkKind.EXCLUDE and self.reason is None:
            raise ValueError("a stretch that is left out needs a reason")
        return self


class Curve(Value):
    """A study's rows in capture order, smoothed and graded, with their summaries."""

    model_id: str
    frames: list[FrameResult]
    summary: Summary
    segments: list[Summary]
    grade_levels: tuple[int, ...] = ()
    grade_cuts: tuple[float, ...] = ()
    grade_names: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    scale: str | None = None


class StudyInfo(Value):
    """What a listing shows of a study."""

    study_id: str
    patient_id: str | None = None
    day: int | None = None
    model_id: str
    created_at: datetime
    complete: bool
    study_number: int
    frames_received: int
    worst_score: float | None = None
    frames_dropped: int = 0


class Study(Value):
    """One examination, with its curve."""

    info: StudyInfo
    curve: Curve


class HeatMap(Value):
    """Which parts of a frame raised its score: as a picture, and as a grid of numbers, row by row."""

    png: bytes = Field(repr=False)
    columns: int
    values: list[float] = Field(repr=False)


class StudyPage(Value):
    studies: list[StudyInfo]
    next_page_token: str


class Direction(StrEnum):
    """Which way a patient's worst score went."""

    WORSE = "worse"
    BETTER = "better"
    UNCLEAR = "unclear"


class Change(Value):
    """Two studies of one patient, scored by one model, and the difference between them."""

    before: Study
    after: Study
    worst_score_change: float | None = None
    direction: Direction | None = None
    alike: bool
