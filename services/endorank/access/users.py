"""Named users, each with one token. Only a token's hash is stored."""

import hashlib
import secrets
from pathlib import Path

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.access.roles import Role, User
from endorank.errors import Conflict, NotFound, Unauthenticated
from endorank.store.database import Database
from endorank.store.durable import write_durably
from endorank.store.schema import users

FIRST_ADMIN = User(name="admin", role=Role.ADMIN)


class Users:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, user: User, by: str) -> str:
        """The user's token, which cannot be shown again. A revoked user can be added anew."""
        token = _new_token()
        with self._database.write("users") as sql:
            if sql.scalar(sa.select(users.c.token_hash).where(users.c.name == user.name)):
                raise Conflict(f"{user.name} has a token already; revoke it first")
            sql.execute(users.delete().where(users.c.name == user.name))
            _insert(sql, user, token, by)
        return token

    def add_first_admin(self, token_file: Path) -> None:
        """On the first start only. The file is written first, so that the token cannot be lost."""
        with self._database.write("users") as sql:
            if not sql.scalar(sa.select(users.c.name).where(users.c.name == FIRST_ADMIN.name)):
                write_durably({token_file: (token := _new_token()).encode()})
                _insert(sql, FIRST_ADMIN, token, by=FIRST_ADMIN.name)

    def revoke(self, name: str, by: str) -> None:
        with self._database.write("users") as sql:
            if not sql.execute(users.update().where(users.c.name == name).values(token_hash=None)).rowcount:
                raise NotFound(f"there is no user {name}")
            record(sql, by, "revoked user", name)

    def active(self) -> list[User]:
        with self._database.read() as sql:
            rows = sql.execute(users.select().where(users.c.token_hash.is_not(None)).order_by(users.c.name))
            return [User(name=row.name, role=row.role) for row in rows]

    def authenticate(self, token: str) -> User:
        with self._database.read() as sql:
            row = sql.execute(users.select().where(users.c.token_hash == secret_hash(token))).first()
        if row is None:
            raise Unauthenticated("the token is unknown or revoked" if token else "the call needs a token")
        return User(name=row.name, role=row.role)


def _new_token() -> str:
    return f"er_{secrets.token_urlsafe(32)}"


def secret_hash(secret: str) -> str:
    """Secrets are random and long, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _insert(sql: sa.Connection, user: User, token: str, by: str) -> None:
    sql.execute(users.insert().values(name=user.name, role=user.role, token_hash=secret_hash(token)))
    record(sql, by, f"added {user.role}", user.name)
