"""What came of one examination of a cohort."""

from dataclasses import dataclass
from enum import StrEnum

from endorank.cohort.visit import Visit
from endorank.studies.messages import Curve, Summary


class NoCurve(StrEnum):
    """Why an examination has no curve. In a table these stand beside a summary's reasons for no grade."""

    MISSED = "missed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class Outcome:
    """A visit with its result, or with the reason why it has none."""

    visit: Visit
    model_id: str
    study_id: str | None = None
    curve: Curve | None = None  # without its frames, of which a cohort has too many to hold
    no_curve: NoCurve | None = None
    error: str | None = None  # why it failed
    folder: str | None = None  # of its curve's files, from the folder of the results
    files_hash: str | None = None
    is_reused: bool = False  # from an earlier run

    @property
    def result(self) -> Summary | None:
        """Its summary, if it is evaluable."""
        return self.curve.summary if self.curve and self.curve.summary.evaluable else None

    @property
    def no_grade(self) -> str | None:
        """Why it is not evaluable."""
        return self.curve.summary.no_grade if self.curve else self.no_curve

    @property
    def worst_grade(self) -> int | None:
        return self.result.worst_grade if self.result else None

    @property
    def burden(self) -> float | None:
        return self.result.burden if self.result else None

    @property
    def was_read_whole(self) -> bool:
        """Whether nothing went wrong with its files."""
        return self.curve.summary.frames_rejected == 0 if self.curve else self.error is None

    def change(self, measure: str, first: "Outcome | None") -> float | None:
        """Its `worst_grade` or `burden` minus that of its patient's first examination, if one model gave both."""
        if first is None or first.model_id != self.model_id:
            return None
        was = getattr(first, measure)
        now = getattr(self, measure)
        return None if was is None or now is None else now - was


def without_frames(curve: Curve) -> Curve:
    return curve.model_copy(update={"frames": []})
