import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from endorank import errors
from endorank.access.audit import record
from endorank.pacs.ledger import Ledger
from endorank.settings import Settings
from endorank.store import schema
from endorank.store.database import POSTGRES_SESSION, Database, Lock
from endorank.store.objects import open_objects


def test_migrations_make_the_schema_once_however_many_start(any_settings):
    with ThreadPoolExecutor(3) as threads:
        database, *_ = threads.map(Database, [any_settings] * 3)
    with database.read() as sql:
        assert compare_metadata(MigrationContext.configure(sql), schema.metadata) == []


def test_many_can_create_one_sqlite_database_at_once(tmp_path):
    for attempt in range(20):
        with ThreadPoolExecutor(6) as threads:
            databases = list(threads.map(Database, [Settings(home=tmp_path / str(attempt))] * 6))
        with databases[-1].read() as sql:
            assert sql.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        for database in databases:
            database.close()


def test_a_database_from_a_later_release_is_left_alone(any_settings):
    with Database(any_settings).write() as sql:
        sql.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(errors.NotReady, match="later release"):
        Database(any_settings)


@pytest.mark.parametrize("change", [schema.audit.delete(), schema.audit.update().values(user="another")])
def test_the_audit_log_is_append_only(any_settings, change):
    database = Database(any_settings)
    with database.write() as sql:
        record(sql, "admin", "tested", "")
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), database.write() as sql:
        sql.execute(change)


@pytest.mark.parametrize("existing", [False, True])
def test_others_can_read_nothing_even_in_a_home_that_they_can(settings, existing):
    settings.home.mkdir(mode=0o755)
    if existing:
        (settings.home / "endorank.db").touch(mode=0o644)
    with Database(settings).write() as sql:
        record(sql, "admin", "tested", "")
        open_objects(settings).put("v1/a", b"x")
        readable = [entry.name for entry in settings.home.iterdir() if entry.stat().st_mode & 0o077]
    assert readable == ["endorank.lock"]  # which is empty


def test_an_old_sqlite_is_refused_at_the_start(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    for start in (lambda: Database(settings), lambda: Ledger(tmp_path / "pacs")):
        with pytest.raises(errors.NotReady, match=r"SQLite 3\.35"):
            start()


@pytest.mark.timeout(60)
def test_postgres_takes_its_locks_back_from_a_node_that_has_vanished(postgres, monkeypatch):
    settings = Settings(**postgres.new_database())
    with Database(settings).read() as sql:
        for name in ("lock_timeout", "idle_in_transaction_session_timeout"):
            assert sql.exec_driver_sql(f"SHOW {name}").scalar() != "0"
        assert sql.exec_driver_sql("SHOW tcp_keepalives_idle").scalar() == "15"

    monkeypatch.setitem(POSTGRES_SESSION, "idle_in_transaction_session_timeout", "2s")
    vanished, other = Database(settings), Database(settings)
    with (
        pytest.raises(errors.Unavailable),
        vanished.write(Lock.LABELLING),
        other.write(Lock.LABELLING) as sql,
    ):
        record(sql, "rater", "labelled", 1)
    with other.read() as sql:
        assert sql.scalar(sa.select(schema.audit.c.user)) == "rater"
