"""Making studies old, and letting them expire."""

from dataclasses import replace
from datetime import timedelta

from endorank.store.schema import erasures, now, studies


def age(service, days):
    """Moves all that has happened to the studies so far into the past."""
    with service.platform.database.write() as sql:
        for study in sql.execute(studies.select()).all():
            times = {name: getattr(study, name) for name in ("created_at", "frames_stored_at", "expired_at")}
            earlier = {name: time - timedelta(days=days) for name, time in times.items() if time}
            sql.execute(studies.update().filter_by(id=study.id).values(earlier))


def expire(service, days):
    replace(service.platform.studies.retention, days=days).expire_overdue()
    with service.platform.database.write() as sql:
        sql.execute(erasures.update().values(noted_at=now() - timedelta(minutes=1)))
    service.platform.eraser.finish_overdue()
