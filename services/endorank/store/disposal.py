"""Deleting frames from the object store, which has no transactions.

A frame is first marked, in the transaction that drops its records. It stays marked until its object is gone.
"""

import time
from collections.abc import Collection
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import sqlalchemy as sa

from endorank.batches import batched
from endorank.store.database import Database, Lock
from endorank.store.frames import FrameStore
from endorank.store.schema import arriving_frames, erasures, importing_frames, pool, study_frames

FRAMES_PER_TRANSACTION = 50
GENTLE_FRAMES_PER_TRANSACTION = 15
ROW_HOLDS_FRAME = study_frames.c.key.is_not(None) & study_frames.c.expired.is_not(True)


def marking(database: Database) -> AbstractContextManager[sa.Connection]:
    """A transaction in which frames may be marked. `dispose` waits for it, or else could unmark them unseen."""
    return database.write(Lock.LABELLING, shared=Lock.FRAMES)


def mark(
    sql: sa.Connection, keys: sa.Select[Any], request: str | None = None, *, pooled: bool = False
) -> None:
    """Mark the frames that a query selects. `request` names what was asked to be deleted."""
    selected = keys.distinct().subquery()
    if request:  # it takes over those that are marked already
        earlier = erasures.update().where(erasures.c.key.in_(sa.select(selected.c.key)))
        sql.execute(earlier.values(request=request, was_pooled=erasures.c.was_pooled | sa.literal(pooled)))
    new = sa.select(selected.c.key, sa.literal(pooled), sa.literal(request, sa.Text)).where(
        selected.c.key.is_not(None), ~sa.exists().where(erasures.c.key == selected.c.key)
    )
    sql.execute(erasures.insert().from_select(["key", "was_pooled", "request"], new))


def mark_keys(sql: sa.Connection, keys: Collection[str]) -> None:
    """Mark frames that were stored for records that never came."""
    for run in batched(set(keys), 1000):
        marked = set(sql.scalars(sa.select(erasures.c.key).where(erasures.c.key.in_(run))))
        if new := set(run) - marked:
            sql.execute(erasures.insert(), [{"key": key, "was_pooled": False} for key in new])


def count_unused(sql: sa.Connection, request: str) -> int:
    """How many of a request's frames will go."""
    return sql.scalar(sa.select(sa.func.count()).where(erasures.c.request == request, _is_unused())) or 0


def dispose(database: Database, frames: FrameStore, keys: Collection[str], *, gently: bool = False) -> None:
    """Delete those of the marked frames that no record refers to, and unmark them all.

    Streams wait while a transaction deletes. So work that nobody waits for goes `gently`: half the time, it rests.
    """
    for run in batched(keys, GENTLE_FRAMES_PER_TRANSACTION if gently else FRAMES_PER_TRANSACTION):
        these = erasures.c.key.in_(run)
        began = time.monotonic()
        with database.write(Lock.FRAMES) as sql:
            for key in sql.scalars(sa.select(erasures.c.key).where(these, _is_unused())).all():
                frames.delete(key)
            sql.execute(erasures.delete().where(these))
        if gently:
            time.sleep(time.monotonic() - began)


@cache
def _is_unused() -> sa.ColumnElement[bool]:
    holders = [
        sa.exists().where(table.c.key == erasures.c.key)
        for table in (pool, arriving_frames, importing_frames)
    ]
    holders.append(sa.exists().where(study_frames.c.key == erasures.c.key, ROW_HOLDS_FRAME))
    return ~sa.or_(*holders)
