"""The append-only log of who did what. An event is written in the transaction of its deed."""

from collections.abc import Iterator

import sqlalchemy as sa

from endorank.access.events import AuditEvent
from endorank.store.database import Database
from endorank.store.schema import audit

_PAGE = 5000


def record(sql: sa.Connection, user: str, action: str, subject: object) -> None:
    sql.execute(audit.insert(), {"user": user, "action": action, "subject": str(subject)})


def event_pages(database: Database, after_id: int = 0) -> Iterator[list[AuditEvent]]:
    while True:
        with database.read() as sql:
            rows = sql.execute(audit.select().where(audit.c.id > after_id).order_by(audit.c.id).limit(_PAGE))
            page = [AuditEvent(**row) for row in rows.mappings()]
        if not page:
            return
        yield page
        after_id = page[-1].id
