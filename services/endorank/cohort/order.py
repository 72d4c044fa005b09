"""Which of a patient's visits came first."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from endorank.cohort.visit import Visit

_STARTS = {"screening": -math.inf, "baseline": 0}
_NUMBERED = re.compile(r"(\D*?)((?:(?<!\S)-)?\d+)")  # `week -2` is negative, and `visit-2` is not


class Order(NamedTuple):
    """A patient's visits from first to last."""

    rows: list[int]  # places in the manifest
    is_stated: bool  # by days or numbered visits; otherwise it rests on the order of the rows


def orders_of(visits: Sequence[Visit]) -> list[Order]:
    """Each patient's visits: by day, else by the number in their visits' names, else as they are listed."""
    rows_by_patient = defaultdict(list)
    for row, visit in enumerate(visits):
        rows_by_patient[visit.patient_id].append(row)
    return [_order({row: visits[row] for row in rows}) for rows in rows_by_patient.values()]


def names_run_backwards(course: Sequence[Visit]) -> bool:
    """Whether, of one patient's visits in order, a later one is named as the earlier: week 8 before baseline."""
    numbers = list(_visit_numbers(dict(enumerate(course))).values())
    return numbers != sorted(numbers)


def _order(visits: dict[int, Visit]) -> Order:
    has_all_days = all(visit.day is not None for visit in visits.values())
    numbers = _visit_numbers(visits)
    keys = {row: (visit.day if has_all_days else 0, numbers.get(row, 0)) for row, visit in visits.items()}
    rows = sorted(visits, key=keys.__getitem__)
    return Order(rows, is_stated=len(set(keys.values())) == len(rows))


def _visit_numbers(visits: dict[int, Visit]) -> dict[int, float]:
    """Each visit's number, by row. There are none unless all count alike: `week 8` and `month 6` do not."""
    numbers = {}
    units = set()
    for row, visit in visits.items():
        label = (visit.label or "").casefold()
        if label in _STARTS:
            numbers[row] = _STARTS[label]
        elif numbered := _NUMBERED.fullmatch(label):
            units.add(numbered[1].strip())
            numbers[row] = float(numbered[2])
        else:
            return {}
    return numbers if len(units) <= 1 else {}
