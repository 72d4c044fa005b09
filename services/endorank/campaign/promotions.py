"""Which model is served: the top of a stack, which promotion pushes and rollback pops."""

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import NotReady
from endorank.store.database import Database
from endorank.store.schema import audit, models, promotions

_STARTED = "started with model"
_TOP = sa.select(promotions).order_by(promotions.c.id.desc())


def served(database: Database) -> str | None:
    with database.read() as sql:
        top = sql.execute(_TOP.limit(1)).first()
    return top.model_id if top else None


def enter(database: Database, model_id: str) -> None:
    """Make a stored model that was trained elsewhere one that can be promoted."""
    with database.write("promotions") as sql:
        if not sql.scalar(sa.select(models.c.model_id).filter_by(model_id=model_id)):
            sql.execute(models.insert().values(model_id=model_id))


def push(database: Database, model_id: str, by: str) -> None:
    enter(database, model_id)
    with database.write("promotions") as sql:
        top = sql.execute(_TOP.limit(1)).first()
        if top is None or top.model_id != model_id:
            sql.execute(promotions.insert().values(model_id=model_id))
            record(sql, by, "promoted", model_id)


def pop(database: Database, by: str) -> str:
    """Returns the model that is served now."""
    with database.write("promotions") as sql:
        top = sql.execute(_TOP.limit(2)).all()
        if len(top) < 2:
            raise NotReady("no other model was served before this one")
        sql.execute(promotions.delete().where(promotions.c.id == top[0].id))
        record(sql, by, "rolled back to", top[1].model_id)
    return top[1].model_id


def push_at_start(database: Database, model_id: str, by: str) -> bool:
    """Unless the last start named the same model: a restart must not undo the promotions since."""
    last = sa.select(audit.c.subject).filter_by(action=_STARTED).order_by(audit.c.id.desc()).limit(1)
    with database.read() as sql:
        is_new = sql.scalar(last) != model_id
    if is_new:
        push(database, model_id, by)
        with database.write() as sql:
            record(sql, by, _STARTED, model_id)
    return served(database) == model_id
