"""What the service's database and the bridge's ledger both ask of SQLite."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from endorank.errors import NotReady

MIN_VERSION = (3, 35)  # the first with RETURNING


def prepare_database_file(file: Path) -> None:
    """Check SQLite's version, and make the file and its journals private to their owner.

    SQLite gives a new journal the permissions of its database.
    """
    if sqlite3.sqlite_version_info < MIN_VERSION:
        raise NotReady(f"endorank needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
    # Never opened again: closing any descriptor of a file drops this process's locks on it.
    with suppress(FileExistsError):
        file.touch(mode=0o600, exist_ok=False)
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError, PermissionError):  # absent, or another user's to decide on
            file.with_name(file.name + suffix).chmod(0o600)
