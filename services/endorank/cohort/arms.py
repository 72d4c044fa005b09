"""A cohort's patients by arm."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from endorank.cohort.patients import Patient, is_improved
from endorank.cohort.statistics import Share

_CONTROL = re.compile(r"\b(placebo|pbo|control|sham)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Arm:
    """The patients of one arm, or those that the manifest puts in none."""

    name: str
    patients: list[Patient]

    @property
    def is_named(self) -> bool:
        return self.patients[0].arm is not None

    @property
    def responders(self) -> Share:
        """Of all its patients, so that one whose last examination is not evaluable counts as no response."""
        return Share(sum(patient.is_responder for patient in self.patients), len(self.patients))

    @property
    def not_evaluable(self) -> int:
        return sum(patient.last.result is None for patient in self.patients)

    @property
    def observed_responders(self) -> Share | None:
        """Of the patients whose last examination is evaluable, if there are any."""
        observed = len(self.patients) - self.not_evaluable
        return Share(self.responders.some, observed) if observed else None

    @property
    def improved_at_first(self) -> int:
        return sum(is_improved(patient.first) for patient in self.patients)

    def changes(self, measure: str) -> list[float]:
        """The changes in `worst_grade` or `burden`, of the patients whose first and last examinations have it."""
        changes = (patient.change(measure) for patient in self.patients)
        return [change for change in changes if change is not None]


def arms_of(patients: Sequence[Patient]) -> list[Arm]:
    """The arms, with the control first: the one that is named like one, or else the manifest's first."""
    by_name = defaultdict(list)
    for patient in patients:
        by_name[patient.arm].append(patient)
    without_arm = by_name.pop(None, [])
    arms = [Arm(str(name), its_patients) for name, its_patients in by_name.items()]
    # The shortest name, since a double-dummy trial also has an arm such as "Drug + placebo".
    controls = sorted((arm for arm in arms if _CONTROL.search(arm.name)), key=lambda arm: len(arm.name))
    if controls:
        arms.sort(key=lambda arm: arm is not controls[0])
    if without_arm:
        arms.append(Arm("No arm" if arms else "All patients", without_arm))
    return arms
