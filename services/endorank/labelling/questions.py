"""Putting a round's questions in the queue, and counting them."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from endorank.datasets.entry import Split
from endorank.labelling.in_force import refresh
from endorank.labelling.messages import Kind
from endorank.store.schema import questions


class NewQuestion(NamedTuple):
    """A pair of frames to compare, or one to grade, by their keys."""

    kind: Kind
    split: Split
    left: str
    right: str | None = None


class Tally(NamedTuple):
    """How many questions of one kind a round has that are open, or that are not."""

    round: int
    kind: Kind
    open: bool
    size: int


def ask(sql: sa.Connection, round: int, new: Sequence[NewQuestion]) -> None:
    """Queue a round's questions, in the transaction that opens the round."""
    if not new:
        return
    sql.execute(questions.insert(), [question._asdict() | {"round": round} for question in new])
    # A frame may have been withdrawn while they were being chosen.
    refresh(sql, {key for question in new for key in (question.left, question.right) if key})


def tally(sql: sa.Connection) -> list[Tally]:
    """Count the rounds' own questions, without the repeats that check on raters."""
    groups = questions.c.round, questions.c.kind, questions.c.open
    is_no_repeat = questions.c.only_for.is_(None) & questions.c.not_for.is_(None)
    query = sa.select(*groups, sa.func.count()).where(questions.c.round.is_not(None), is_no_repeat)
    return [Tally(*row) for row in sql.execute(query.group_by(*groups))]
