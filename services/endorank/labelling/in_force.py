"""Which answers are in force, not having been undone, and what follows from them for frames and questions."""

from collections.abc import Iterable

import sqlalchemy as sa

from endorank.batches import batched
from endorank.labelling.messages import Side, Verdict
from endorank.store.schema import answers, pool, questions

_KEYS_PER_STATEMENT = 1000

# An undo is a row of `answers` too. It has no verdict, and names the answer that it takes back.
_undo = answers.alias("undo")
_IS_UNDONE = sa.exists().where(_undo.c.undoes == answers.c.id)
IS_IN_FORCE = sa.and_(answers.c.verdict.is_not(None), ~_IS_UNDONE)
HAS_WITHDRAWN_FRAME = sa.exists().where(
    pool.c.key.in_([questions.c.left, questions.c.right]), pool.c.withdrawn
)


def refresh(sql: sa.Connection, keys: Iterable[str]) -> None:
    """Work out anew which of these frames are withdrawn, and then which of their questions are open.

    A frame is withdrawn while an answer in force says that it cannot be judged. A round's question is open
    while it has no answer in force and no withdrawn frame.
    """
    is_withdrawn = _is_refused_on(questions.c.left, Side.LEFT) | _is_refused_on(questions.c.right, Side.RIGHT)
    is_answered = sa.exists().where(answers.c.question == questions.c.id, IS_IN_FORCE)
    is_open = ~is_answered & ~HAS_WITHDRAWN_FRAME
    is_of_a_round = questions.c.round.is_not(None)
    runs = list(batched(keys, _KEYS_PER_STATEMENT))
    for run in runs:
        sql.execute(pool.update().where(pool.c.key.in_(run)).values(withdrawn=is_withdrawn))
    for run in runs:
        shows_one = questions.c.left.in_(run) | questions.c.right.in_(run)
        sql.execute(questions.update().where(is_of_a_round, shows_one).values(open=is_open))


def _is_refused_on(column: sa.Column[str], side: Side) -> sa.Exists:
    """Whether a rater could not judge the pool's frame, in a question that had it on this side."""
    refusal = sa.and_(answers.c.verdict == Verdict.CANNOT_JUDGE, answers.c.side.in_([side, Side.BOTH]))
    return sa.exists().where(column == pool.c.key, answers.c.question == questions.c.id, refusal, IS_IN_FORCE)
