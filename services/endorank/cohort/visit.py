"""One examination of a cohort, as its manifest lists it."""

from dataclasses import dataclass, field

from endorank.ranker.grades import Grade
from endorank.studies.messages import Mark


@dataclass(frozen=True)
class Visit:
    """A row of a manifest: an examination that a patient had, or missed."""

    patient_id: str
    path: str | None = None  # as it was written
    day: int | None = None
    label: str | None = None  # the column `visit`
    study_id: str | None = None
    arm: str | None = None
    grade: Grade | None = None  # a doctor's
    others: dict[str, str | None] = field(default_factory=dict)  # the columns that we only pass on
    marks: tuple[Mark, ...] = ()  # from a sheet of their own

    @property
    def name(self) -> str:
        """What to call it: its study id, or else its patient and its visit or day."""
        if self.study_id:
            return self.study_id
        if self.label:
            return f"{self.patient_id} {self.label}"
        return self.patient_id if self.day is None else f"{self.patient_id} day {self.day}"
