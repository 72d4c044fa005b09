"""The answers in force, as the pairs and grades that train, test and calibrate."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import sqlalchemy as sa

from endorank.datasets.entry import Split
from endorank.labelling.in_force import HAS_WITHDRAWN_FRAME, IS_IN_FORCE
from endorank.labelling.messages import LABELS, Kind, Side, Verdict
from endorank.ranker.grades import Grade
from endorank.store.database import Database
from endorank.store.schema import answers, questions
from endorank.training.pairs import LabelledPair

NO_REASON_GIVEN = "cannot judge"

Rows = Sequence[sa.Row[Any]]

IN_FORCE = (
    sa.select(questions.c.left, questions.c.right, questions.c.round, questions.c.split, answers)
    .join_from(answers, questions)
    .where(IS_IN_FORCE)
    .order_by(answers.c.id)
)


class Opinion(NamedTuple):
    """One rater's label for a pair."""

    rater: str
    label: float  # 1 if the left frame is worse, 0 if the right is, and 0.5 for a tie


class Answers:
    """Reads the answers in force. One about a withdrawn frame neither trains, tests nor calibrates."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def training_pairs(self) -> list[LabelledPair]:
        """One label for each pair of training frames that raters have compared."""
        return _averaged(self._usable(questions.c.split == Split.TRAINING))

    def test_pairs(self) -> list[LabelledPair]:
        """The same for the test pairs that a round drew at random. Imported ones may have any bias."""
        return _averaged(self._usable(questions.c.split == Split.TEST, questions.c.round.is_not(None)))

    def validation_grades(self) -> list[tuple[str, Grade]]:
        """Each grade that a validation frame was given, with the frame's key."""
        rows = self._usable(questions.c.split == Split.VALIDATION, answers.c.verdict == Verdict.GRADED)
        return [(row.left, Grade.parse(row.grade)) for row in rows]

    def unjudged(self) -> dict[str, str]:
        """The training frames that a rater could not judge, by key, each with the reason."""
        rows = self.in_force(questions.c.split == Split.TRAINING, answers.c.verdict == Verdict.CANNOT_JUDGE)
        reasons = {}
        for row in rows:
            if row.side == Side.BOTH and row.round is None:
                continue  # that is also what an imported answer gets which names no side
            keys_on = {Side.LEFT: [row.left], Side.RIGHT: [row.right], Side.BOTH: [row.left, row.right]}
            for key in keys_on[row.side]:
                reasons[key] = " ".join((row.reason or "").lower().split()) or NO_REASON_GIVEN
        return dict(sorted(reasons.items()))

    def asked(self, kind: Kind, split: Split, *, imported: bool = True) -> list[tuple[str, str]]:
        """The left and right keys of every question of the kind, answered or not."""
        query = (
            sa.select(questions.c.left, questions.c.right)
            .filter_by(kind=kind, split=split)
            .order_by(questions.c.id)
        )
        if not imported:
            query = query.where(questions.c.round.is_not(None))
        with self._database.read() as sql:
            return [(left, right) for left, right in sql.execute(query)]

    def in_force(self, *conditions: sa.ColumnElement[bool]) -> Rows:
        with self._database.read() as sql:
            return sql.execute(IN_FORCE.where(*conditions)).all()

    def _usable(self, *conditions: sa.ColumnElement[bool]) -> Rows:
        return self.in_force(~HAS_WITHDRAWN_FRAME, *conditions)


def _averaged(rows: Rows) -> list[LabelledPair]:
    """One entry per pair, with the mean of its labels. Kadota et al.'s eq. 2 takes that as it takes a tie."""
    pairs = []
    for (left, right), given in opinions(rows).items():
        pairs.append(LabelledPair(left, right, fmean(opinion.label for opinion in given)))
    return pairs


def opinions(rows: Rows) -> dict[tuple[str, str], list[Opinion]]:
    """The opinions about each pair, however it was shown, as if its lesser key had been on the left."""
    given = defaultdict(list)
    for row in rows:
        if row.verdict not in LABELS:
            continue
        left, right = sorted_keys(row)
        label = LABELS[row.verdict]
        if left != row.left:
            label = 1 - label
        given[left, right].append(Opinion(row.rater, label))
    return given


def sorted_keys(row: sa.Row[Any]) -> tuple[str, str]:
    """A pair's keys, the lesser first."""
    left, right = row.left, row.right
    return (left, right) if left < right else (right, left)
