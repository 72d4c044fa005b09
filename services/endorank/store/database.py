"""Transactions on SQLite or PostgreSQL, whose tables are brought up to date on opening."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from endorank.errors import InvalidInput, NotReady, Unavailable
from endorank.settings import Settings
from endorank.store.durable import locked
from endorank.store.objects import open_objects
from endorank.store.sqlite import prepare_database_file

REVISION = "0005"

# A node that vanishes inside a transaction would otherwise hold its locks for two hours.
POSTGRES_SESSION = {
    "idle_in_transaction_session_timeout": "30s",
    "lock_timeout": "60s",  # the longer of the two, so that a waiter outlasts a holder that is gone
    "tcp_keepalives_idle": "15s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "30s",
}
# And the same for our end, if it is the server that vanishes.
_POSTGRES_CONNECTION = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class Lock(StrEnum):
    """What a transaction needs to have to itself. SQLite has one writer at a time, and needs no names."""

    DIGEST_KEY = "digest key"
    FRAMES = "frames"  # which stored frames are in use
    LABELLING = "labelling"  # the pool, questions, answers and rounds
    MIGRATION = "migration"
    NEW_STUDIES = "new studies"
    PROMOTIONS = "promotions"
    USERS = "users"


class Database:
    """The service's records: in PostgreSQL if the settings name one, else in SQLite in the home."""

    def __init__(self, settings: Settings) -> None:
        self._is_sqlite = settings.database_url is None
        self._engine = _sqlite_engine(settings) if self._is_sqlite else _postgres_engine(settings)
        # SQLite's own waiting polls, which starves some of this process's writers.
        self._turn: AbstractContextManager[object] = threading.Lock() if self._is_sqlite else nullcontext()
        was_migrated = self._migrate(settings)
        if was_migrated:
            self.scrub()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction with one consistent view."""
        begin = "BEGIN" if self._is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        with _explained(), self._engine.connect() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def write(self, lock: Lock | None = None, *, shared: Lock | None = None) -> Iterator[Connection]:
        """A transaction that commits durably on leaving.

        Those that name the same `lock` run one at a time. One that names it as `shared` keeps out only those.
        """
        with self._turn, _explained(), self._engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                for name, take in [
                    (lock, sa.func.pg_advisory_xact_lock),
                    (shared, sa.func.pg_advisory_xact_lock_shared),
                ]:
                    if name:
                        connection.execute(sa.select(take(sa.func.hashtext(name.value))))
            yield connection

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's journal. PostgreSQL's go when it next vacuums."""
        if self._is_sqlite:
            with self._turn, _explained(), self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self, settings: Settings) -> bool:
        """Bring the tables to this release's format. Returns whether they were in another."""
        with self.write(Lock.MIGRATION) as connection:
            if sa.inspect(connection).has_table("alembic_version"):
                revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
                if revision == REVISION:
                    return False
                if revision > REVISION:
                    raise NotReady(f"the database has format {revision}, from a later release of endorank")
            from alembic import command, config  # slow to import, and seldom needed

            attributes = {"connection": connection, "open_objects": lambda: open_objects(settings)}
            options = config.Config(attributes=attributes)
            options.set_main_option("script_location", "endorank.store:migrations")
            command.upgrade(options, REVISION)
        return True


def _sqlite_engine(settings: Settings) -> sa.Engine:
    file = settings.private_home() / "endorank.db"
    engine = _engine(sa.URL.create("sqlite", database=str(file)), connect_args={"timeout": 60})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.isolation_level = None  # `read` and `write` say when a transaction begins
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")

    # Of two that switch a new database to its journal at once, SQLite refuses one without waiting.
    with locked(settings.home / "endorank.lock"), _explained():
        prepare_database_file(file)
        engine.connect().close()
    return engine


def _postgres_engine(settings: Settings) -> sa.Engine:
    given = settings.database_url.get_secret_value() if settings.database_url else ""
    if not given.startswith(("postgresql://", "postgres://")):
        raise InvalidInput("ENDORANK_DATABASE_URL must look like postgresql://user:password@host/database")
    url = sa.make_url(given).set(drivername="postgresql+psycopg")
    engine = _engine(url, connect_args=_POSTGRES_CONNECTION, pool_pre_ping=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for name, value in POSTGRES_SESSION.items():
            connection.execute("SELECT set_config(%s, %s, false)", (name, value))
        connection.commit()

    return engine


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Errors are logged, and parameters are patients' data.
    return sa.create_engine(url, hide_parameters=True, max_overflow=15, **options)


@contextmanager
def _explained() -> Iterator[None]:
    """Turn the database's failures into our own errors, where the cause is bad input or an outage."""
    try:
        yield
    except (sa.exc.DataError, OverflowError):
        raise InvalidInput("a number is too large, or a text holds a NUL character") from None
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        is_outage = isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError)
        if is_outage or getattr(error, "connection_invalidated", False):
            raise Unavailable("the database cannot be reached or written") from error
        raise
