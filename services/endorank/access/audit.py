"""The append-only log of who did what. An event is written in the transaction of its deed."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from endorank.access.events import AuditEvent
from endorank.store.database import Database
from endorank.store.schema import audit, studies

_PAGE = 5000


def record(
    sql: sa.Connection, user: str, action: str, subject: object = "", *, study: int | None = None
) -> None:
    """Log an event. A study goes by its number, since the log is for good and its id may be an accession number."""
    sql.execute(audit.insert(), {"user": user, "action": action, "subject": str(subject), "study": study})


def event_pages(database: Database, after_id: int = 0) -> Iterator[list[AuditEvent]]:
    """The events after an id, oldest first."""
    named = sa.select(audit, studies.c.study_id).outerjoin(studies, studies.c.id == audit.c.study)
    while True:
        with database.read() as sql:
            rows = sql.execute(named.where(audit.c.id > after_id).order_by(audit.c.id).limit(_PAGE)).all()
        if not rows:
            return
        yield [_event(row) for row in rows]
        after_id = rows[-1].id


def _event(row: sa.Row[Any]) -> AuditEvent:
    subject = row.subject
    if row.study is not None:
        study = row.study_id or f"deleted study {row.study}"
        subject = f"{study} {subject}" if subject else study
    return AuditEvent(id=row.id, at=row.at, user=row.user, action=row.action, subject=subject)
