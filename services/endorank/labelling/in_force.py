"""Which answers are in force, not having been undone, and what follows from them for frames and questions."""

from collections.abc import Iterable

import sqlalchemy as sa

from endorank.batches import batched
from endorank.labelling.messages import Side, Verdict
from endorank.store.schema import answers, pool, questions

_undo = answers.alias("undo")
IS_IN_FORCE = sa.and_(answers.c.verdict.is_not(None), ~sa.exists().where(_undo.c.undoes == answers.c.id))
HAS_WITHDRAWN_FRAME = sa.exists().where(
    pool.c.key.in_([questions.c.left, questions.c.right]), pool.c.withdrawn
)


def refresh(sql: sa.Connection, keys: Iterable[str]) -> None:
    """Derive anew which of these frames are withdrawn, and which of their questions are open."""

    def refused_on(column: sa.Column[str], side: Side) -> sa.Exists:
        refusal = sa.and_(answers.c.verdict == Verdict.CANNOT_JUDGE, answers.c.side.in_([side, Side.BOTH]))
        return sa.exists().where(
            column == pool.c.key, answers.c.question == questions.c.id, refusal, IS_IN_FORCE
        )

    withdrawn = refused_on(questions.c.left, Side.LEFT) | refused_on(questions.c.right, Side.RIGHT)
    answered = sa.exists().where(answers.c.question == questions.c.id, IS_IN_FORCE)
    runs = list(batched(keys, 1000))
    for run in runs:
        sql.execute(pool.update().where(pool.c.key.in_(run)).values(withdrawn=withdrawn))
    for run in runs:
        asked = questions.c.round.is_not(None), questions.c.left.in_(run) | questions.c.right.in_(run)
        sql.execute(questions.update().where(*asked).values(open=~answered & ~HAS_WITHDRAWN_FRAME))
