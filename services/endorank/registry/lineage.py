"""Which frames each model learnt from, so that deleting a patient can flag it."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from endorank.store.database import Database, Lock
from endorank.store.schema import model_frames, models, pool


def register(database: Database, model_id: str, seen: Iterable[str] = (), *, flagged: bool = False) -> None:
    """Enter a stored model in the registry, once. `seen` are the pool's frames that it learnt from."""
    seen = set(seen)
    with database.write(Lock.LABELLING) as sql:
        if sql.scalar(sa.select(models.c.model_id).filter_by(model_id=model_id)):
            return
        pooled = seen.intersection(sql.scalars(sa.select(pool.c.key))) if seen else set()
        some_were_deleted = pooled != seen  # while it was being trained
        sql.execute(
            models.insert().values(model_id=model_id, saw_deleted_patient=flagged or some_were_deleted)
        )
        if pooled:
            sql.execute(model_frames.insert(), [{"model_id": model_id, "key": key} for key in pooled])


def seen_by(sql: sa.Connection, model_id: str) -> set[str]:
    return set(sql.scalars(sa.select(model_frames.c.key).filter_by(model_id=model_id)))


def flag_learners(sql: sa.Connection, deleted_keys: sa.Select[Any]) -> list[str]:
    """Flag the models that learnt from these frames, and forget which frames they were. Returns their ids."""
    deleted = model_frames.c.key.in_(deleted_keys)
    learners = sorted(set(sql.scalars(sa.select(model_frames.c.model_id).where(deleted))))
    sql.execute(models.update().where(models.c.model_id.in_(learners)).values(saw_deleted_patient=True))
    sql.execute(model_frames.delete().where(deleted))
    return learners
