"""Transactions on SQLite or PostgreSQL, whose tables are brought up to date on opening."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from endorank.errors import InvalidInput, NotReady, Unavailable
from endorank.settings import Settings

REVISION = "0001"


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._sqlite = url.get_backend_name() == "sqlite"
        self._engine = sa.create_engine(
            url,
            hide_parameters=True,  # errors are logged, and parameters are patients' data
            pool_pre_ping=not self._sqlite,
            max_overflow=15,
            connect_args={"timeout": 60} if self._sqlite else {"connect_timeout": 5},
        )
        # SQLite's own waiting polls, which starves some of this process's writers.
        self._turn = threading.Lock() if self._sqlite else nullcontext()
        if self._sqlite:
            sa.event.listen(self._engine, "connect", _configure_sqlite)
            # Of two that switch a new database to its journal at once, SQLite refuses one without waiting.
            with (settings.home / "endorank.lock").open("a") as lock, _explained():
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._engine.connect().close()
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view."""
        with _explained(), self._engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self._sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[Connection]:
        """Commits durably on leaving. Transactions that name the same lock run one at a time."""
        with self._turn, _explained(), self._engine.begin() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(lock))))
            yield connection

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's journal. PostgreSQL's go when it next vacuums."""
        if self._sqlite:
            with self._turn, _explained(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self.write("migration") as connection:
            if sa.inspect(connection).has_table("alembic_version"):
                revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
                if revision == REVISION:
                    return
                if revision > REVISION:
                    raise NotReady(f"the database has format {revision}, from a later release of endorank")
            from alembic import command, config  # slow to import, and seldom needed

            options = config.Config(attributes={"connection": connection})
            options.set_main_option("script_location", "endorank.store:migrations")
            command.upgrade(options, REVISION)


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.private_home() / "endorank.db"))
    given = settings.database_url.get_secret_value()
    if not given.startswith(("postgresql://", "postgres://")):
        raise InvalidInput("ENDORANK_DATABASE_URL must look like postgresql://user:password@host/database")
    return sa.make_url(given).set(drivername="postgresql+psycopg")


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `read` and `write` say when a transaction begins
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError) as error:
        raise Unavailable("the database cannot be reached or written") from error
    except (sa.exc.DataError, OverflowError):
        raise InvalidInput("a number is too large, or a text holds a NUL character") from None
