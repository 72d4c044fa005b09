"""Which model is served: the top of a stack, which promotion pushes and rollback pops."""

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.campaign.lineage import register
from endorank.errors import NotReady
from endorank.store.database import Database
from endorank.store.schema import last_start, promotions

_TOP = sa.select(promotions).order_by(promotions.c.id.desc())


def served(database: Database) -> str | None:
    with database.read() as sql:
        top = sql.execute(_TOP.limit(1)).first()
    return top.model_id if top else None


def push(database: Database, model_id: str, by: str) -> None:
    register(database, model_id)
    with database.write("promotions") as sql:
        _push(sql, model_id, by)


def push_at_start(database: Database, model_id: str, by: str) -> bool:
    """Unless the last start named the same model: a restart must not undo the promotions since."""
    register(database, model_id)
    with database.write("promotions") as sql:
        if sql.scalar(sa.select(last_start.c.model_id)) != model_id:
            sql.execute(last_start.delete())
            sql.execute(last_start.insert().values(model_id=model_id))
            _push(sql, model_id, by)
    return served(database) == model_id


def pop(database: Database, by: str) -> str:
    """Returns the model that is served now."""
    with database.write("promotions") as sql:
        top = sql.execute(_TOP.limit(2)).all()
        if len(top) < 2:
            raise NotReady("no other model was served before this one")
        sql.execute(promotions.delete().where(promotions.c.id == top[0].id))
        record(sql, by, "rolled back to", top[1].model_id)
    return top[1].model_id


def _push(sql: sa.Connection, model_id: str, by: str) -> None:
    top = sql.execute(_TOP.limit(1)).first()
    if top is None or top.model_id != model_id:
        sql.execute(promotions.insert().values(model_id=model_id))
        record(sql, by, "promoted", model_id)
