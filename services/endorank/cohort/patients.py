"""A cohort's patients, each with their course and their response."""

from collections.abc import Sequence
from dataclasses import dataclass

from endorank.cohort.order import orders_of
from endorank.cohort.outcome import Outcome
from endorank.ranker.grades import IMPROVED_GRADE


@dataclass(frozen=True)
class Patient:
    """One patient's examinations, from first to last."""

    course: list[Outcome]
    is_order_stated: bool

    @property
    def id(self) -> str:
        return self.first.visit.patient_id

    @property
    def arm(self) -> str | None:
        return self.first.visit.arm

    @property
    def first(self) -> Outcome:
        return self.course[0]

    @property
    def last(self) -> Outcome:
        return self.course[-1]

    @property
    def days_followed(self) -> int | None:
        """The days from the first examination to the last, if both have one."""
        if self.first.visit.day is None or self.last.visit.day is None:
            return None
        return self.last.visit.day - self.first.visit.day

    @property
    def is_responder(self) -> bool:
        """Whether the last examination is improved. One that is not evaluable is not, whatever came before it."""
        return is_improved(self.last)

    def change(self, measure: str) -> float | None:
        """The change in `worst_grade` or `burden` from the first examination to the last, if there are two."""
        return self.last.change(measure, self.first) if len(self.course) > 1 else None


def patients_of(outcomes: Sequence[Outcome]) -> list[Patient]:
    """The patients, in the order in which the manifest first names them."""
    orders = orders_of([outcome.visit for outcome in outcomes])
    return [Patient([outcomes[row] for row in order.rows], order.is_stated) for order in orders]


def is_improved(outcome: Outcome) -> bool:
    return outcome.worst_grade is not None and outcome.worst_grade <= IMPROVED_GRADE


def tells_response(patients: Sequence[Patient]) -> bool:
    """Whether the model's grades are Mayo grades, with a limit between 1 and 2. Else no one can be a responder."""
    results = [outcome.result for patient in patients for outcome in patient.course if outcome.result]
    return all(result.improved_probability is not None for result in results)
