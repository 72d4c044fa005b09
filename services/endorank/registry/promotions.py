"""Which model is served: the top of a stack, which promotion pushes and rollback pops."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import NotReady
from endorank.registry.lineage import register
from endorank.store.database import Database, Lock
from endorank.store.schema import last_start, promotions

_TOP = sa.select(promotions).order_by(promotions.c.id.desc())


def served(database: Database) -> str | None:
    with database.read() as sql:
        top = sql.execute(_TOP.limit(1)).first()
    return top.model_id if top else None


def push(database: Database, model_id: str, by: str) -> None:
    register(database, model_id)
    with database.write(Lock.PROMOTIONS) as sql:
        _push(sql, model_id, by)


def push_at_start(database: Database, model_id: str, by: str) -> None:
    """Promote the model that `serve --model` names, unless the last start named it too.

    A restart must not undo the promotions since.
    """
    register(database, model_id)
    with database.write(Lock.PROMOTIONS) as sql:
        if sql.scalar(sa.select(last_start.c.model_id)) != model_id:
            sql.execute(last_start.delete())
            sql.execute(last_start.insert().values(model_id=model_id))
            _push(sql, model_id, by)


def previous(database: Database) -> str:
    """The model that a rollback would serve."""
    with database.read() as sql:
        _, below = _top_two(sql)
    return below.model_id


def pop(database: Database, model_id: str, by: str) -> None:
    """Roll back to the model that `previous` gave."""
    with database.write(Lock.PROMOTIONS) as sql:
        top, below = _top_two(sql)
        if below.model_id != model_id:
            raise NotReady("the served model has just changed; look again before rolling back")
        sql.execute(promotions.delete().where(promotions.c.id == top.id))
        record(sql, by, "rolled back to", model_id)


def _top_two(sql: sa.Connection) -> Sequence[sa.Row[Any]]:
    top_two = sql.execute(_TOP.limit(2)).all()
    if len(top_two) < 2:
        raise NotReady("no other model was served before this one")
    return top_two


def _push(sql: sa.Connection, model_id: str, by: str) -> None:
    top = sql.execute(_TOP.limit(1)).first()
    if top is None or top.model_id != model_id:
        sql.execute(promotions.insert().values(model_id=model_id))
        record(sql, by, "promoted", model_id)
