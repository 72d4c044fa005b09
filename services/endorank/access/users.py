"""Named users, each with one token. Only a token's hash is stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.access.roles import Role, User
from endorank.errors import Conflict, NotFound, Unauthenticated
from endorank.store.database import Database, Lock
from endorank.store.durable import write_durably
from endorank.store.schema import now, users
from endorank.values import canonical_id

FIRST_ADMIN = User(name="admin", role=Role.ADMIN)


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: User, by: str, lifetime: timedelta | None = None) -> str:
        """Add a user, and return their token, which cannot be shown again.

        One whose token was revoked or has expired can be added anew.
        """
        user = user.changed(name=canonical_id(user.name))
        token = _new_token()
        with self._database.write(Lock.USERS) as sql:
            if sql.execute(users.select().where(users.c.name == user.name, has_valid_token())).first():
                raise Conflict(f"{user.name} has a token already; revoke it first")
            sql.execute(users.delete().where(users.c.name == user.name))
            _insert(sql, user, token, by, expires_at=now() + lifetime if lifetime else None)
        return token

    def add_first_admin(self, token_file: Path) -> None:
        """Add the admin at the first start. The token's file is written first, so it cannot be lost."""
        token = _new_token()
        with self._database.write(Lock.USERS) as sql:
            if not sql.scalar(sa.select(users.c.name).where(users.c.name == FIRST_ADMIN.name)):
                write_durably({token_file: token.encode()})
                _insert(sql, FIRST_ADMIN, token, by=FIRST_ADMIN.name, expires_at=None)

    def revoke(self, name: str, by: str) -> None:
        with self._database.write(Lock.USERS) as sql:
            if not sql.execute(users.update().where(is_named(name)).values(token_hash=None)).rowcount:
                raise NotFound(f"there is no user {name}")
            record(sql, by, "revoked user", name)

    def active(self) -> list[tuple[User, datetime | None]]:
        """Each user whose token is valid, and when it expires."""
        with self._database.read() as sql:
            rows = sql.execute(users.select().where(has_valid_token()).order_by(users.c.name))
            return [(User(name=row.name, role=row.role), row.expires_at) for row in rows]

    def authenticate(self, token: str) -> User:
        if not token:
            raise Unauthenticated("the call needs a token")
        query = users.select().where(users.c.token_hash == secret_hash(token), has_valid_token())
        with self._database.read() as sql:
            row = sql.execute(query).first()
        if row is None:
            raise Unauthenticated("the token is unknown, revoked or expired")
        return User(name=row.name, role=row.role)


def has_valid_token() -> sa.ColumnElement[bool]:
    has_not_expired = users.c.expires_at.is_(None) | (users.c.expires_at > now())
    return users.c.token_hash.is_not(None) & has_not_expired


def is_named(name: str) -> sa.ColumnElement[bool]:
    """Whether a user has this name. Names are stored trimmed, but release 0.1.0 stored them as given."""
    return users.c.name.in_([name, canonical_id(name)])


def secret_hash(secret: str) -> str:
    """A secret as it is stored. Secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _new_token() -> str:
    return f"er_{secrets.token_urlsafe(32)}"


def _insert(sql: sa.Connection, user: User, token: str, by: str, expires_at: datetime | None) -> None:
    new = users.insert().values(name=user.name, role=user.role)
    sql.execute(new.values(token_hash=secret_hash(token), expires_at=expires_at))
    record(sql, by, f"added {user.role}", user.name)
