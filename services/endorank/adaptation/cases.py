"""Labelled frames and examinations. Each is scored once, and can then be read under any calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from endorank.ranker.calibration import Calibration
from endorank.ranker.grades import Grade
from endorank.studies.curve import build_curve
from endorank.studies.messages import FrameResult, Mark


class Tuning(NamedTuple):
    """The parts of a model that can be fitted to a site without training."""

    calibration: Calibration | None
    max_distance: float | None = None  # the gate's limit for `unfamiliar`, if it is raised


class Finding(NamedTuple):
    """What a model says of a case."""

    score: float | None
    withheld: str | None  # why a user would get no grade for it


@dataclass(frozen=True, eq=False)
class Case:
    """A frame or an examination, with its doctor's label and the model's rows."""

    patient: str  # or whatever group stands in for one
    grade: Grade | None
    rows: Sequence[FrameResult]
    distances: Mapping[int, float]  # by index, of the rows that are withheld only for their distance
    unusable: str | None = None  # why it should not be scored; it then has no grade
    is_examination: bool = False
    is_test: bool = False
    marks: Sequence[Mark] = ()  # of an examination

    @property
    def pictures(self) -> tuple[str, ...]:
        """The keys of its frames, which a copy under another name or patient has too."""
        return tuple(row.key for row in self.rows if row.key)

    @property
    def is_flawed_frame(self) -> bool:
        """Whether it is one frame that is blurred, dark or the like, and so gets no grade from any model."""
        return not self.is_examination and self.rows[0].flaw is not None

    def finding(self, tuning: Tuning) -> Finding:
        """A frame's own score, even if it is withheld; or an examination's worst, if it is evaluable."""
        rows = [self._under_limit(row, tuning.max_distance) for row in self.rows]
        if not self.is_examination:
            (row,) = rows
            return Finding(row.score, row.flaw or row.unusable)
        summary = build_curve("", rows, tuning.calibration, marks=self.marks).summary
        return Finding(summary.worst_score if summary.evaluable else None, summary.no_grade)

    def _under_limit(self, row: FrameResult, max_distance: float | None) -> FrameResult:
        if max_distance is None or row.index not in self.distances:
            return row
        is_familiar = self.distances[row.index] <= max_distance
        return replace(row, unusable=None, assessable=True) if is_familiar else row
