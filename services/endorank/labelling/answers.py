"""The answers in force, as the pairs and grades that train, test and calibrate."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import sqlalchemy as sa

from endorank.datasets.entry import Split
from endorank.labelling.in_force import HAS_WITHDRAWN_FRAME, IS_IN_FORCE
from endorank.labelling.messages import LABELS, Kind, Verdict
from endorank.ranker.grades import Grade
from endorank.store.database import Database
from endorank.store.schema import answers, questions
from endorank.training.pairs import LabelledPair

Rows = Sequence[sa.Row[Any]]

IN_FORCE = (
    sa.select(questions.c.left, questions.c.right, questions.c.round, questions.c.split, answers)
    .join_from(answers, questions)
    .where(IS_IN_FORCE)
    .order_by(answers.c.id)
)


class Answers:
    """An answer about a frame that has been withdrawn neither trains, tests nor calibrates."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def training_pairs(self) -> list[LabelledPair]:
        return _averaged(self._usable(questions.c.split == Split.TRAINING))

    def test_pairs(self) -> list[LabelledPair]:
        """Only those that a round drew at random: imported ones may have been chosen for anything."""
        return _averaged(self._usable(questions.c.split == Split.TEST, questions.c.round.is_not(None)))

    def validation_grades(self) -> list[tuple[str, Grade]]:
        rows = self._usable(questions.c.split == Split.VALIDATION, answers.c.verdict == Verdict.GRADED)
        return [(row.left, Grade.parse(row.grade)) for row in rows]

    def asked(self, kind: Kind, split: Split, *, imported: bool = True) -> list[tuple[str, str]]:
        """Every question of the kind, answered or not."""
        query = (
            sa.select(questions.c.left, questions.c.right)
            .filter_by(kind=kind, split=split)
            .order_by(questions.c.id)
        )
        query = query if imported else query.where(questions.c.round.is_not(None))
        with self._database.read() as sql:
            return [(left, right) for left, right in sql.execute(query)]

    def in_force(self, *conditions: sa.ColumnElement[bool]) -> Rows:
        with self._database.read() as sql:
            return sql.execute(IN_FORCE.where(*conditions)).all()

    def _usable(self, *conditions: sa.ColumnElement[bool]) -> Rows:
        return self.in_force(~HAS_WITHDRAWN_FRAME, *conditions)


def _averaged(rows: Rows) -> list[LabelledPair]:
    """One entry per pair. Where raters differ, eq. 2 takes the mean of their labels as it takes a tie."""
    return [LabelledPair(*pair, fmean(label for _, label in given)) for pair, given in opinions(rows).items()]


def opinions(rows: Rows) -> dict[tuple[str, str], list[tuple[str, float]]]:
    """For each pair, whichever way it was shown: who gave which label."""
    given = defaultdict(list)
    for row in rows:
        if (label := LABELS.get(row.verdict)) is not None:
            pair = unordered(row)
            given[pair].append((row.rater, label if pair[0] == row.left else 1 - label))
    return given


def unordered(row: sa.Row[Any]) -> tuple[str, str]:
    left, right = row.left, row.right
    return (left, right) if left < right else (right, left)
