"""Taking a patient out of the pool: the one change that append-only answers give way to."""

from typing import Any

import sqlalchemy as sa

from endorank.labelling.in_force import refresh
from endorank.store.schema import answers, patients, pool, questions


def pooled_frames(digest: str) -> sa.Select[Any]:
    """A query for the keys of a patient's frames."""
    return sa.select(pool.c.key).where(pool.c.patient == digest)


def remove_patient(sql: sa.Connection, digest: str) -> int:
    """Delete their frames, and each question and answer about them. Returns the number of answers."""
    theirs = pooled_frames(digest)
    is_about_them = questions.c.left.in_(theirs) | questions.c.right.in_(theirs)
    answer_count = sql.scalar(
        sa.select(sa.func.count())
        .select_from(answers)
        .join(questions)
        .where(is_about_them, answers.c.undoes.is_(None))
    )
    asked = sql.execute(sa.select(questions.c.left, questions.c.right).where(is_about_them))
    partners = {key for pair in asked for key in pair if key}
    sql.execute(patients.delete().where(patients.c.digest == digest))
    refresh(sql, partners)  # a deleted answer may have withdrawn one of them
    return answer_count or 0
