"""Browsers that are signed in, and links that sign one in once. Both end with the user's token."""

import secrets
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.access.roles import User
from endorank.access.users import has_valid_token, is_named, secret_hash
from endorank.errors import NotFound, Unauthenticated
from endorank.store.database import Database, Lock
from endorank.store.schema import now, sessions, users

SESSION = timedelta(hours=12)


class Visitor(NamedTuple):
    user: User
    tag: str  # tells this user from a namesake on another service, and opens nothing


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def link(self, name: str, lifetime: timedelta, by: str) -> str:
        """The secret of a new link."""
        with self._database.write(Lock.USERS) as sql:
            exact_first = (users.c.name == name).desc()
            theirs = (
                sa.select(users.c.token_hash).where(is_named(name), has_valid_token()).order_by(exact_first)
            )
            if not (token_hash := sql.scalar(theirs)):
                raise NotFound(f"there is no user {name} with a token; add one first")
            record(sql, by, "made sign-in link", name)
            return _insert(sql, token_hash, lifetime, is_link=True)

    def start(self, secret: str) -> str:
        """The secret of a new session, in exchange for a token or for a link's secret."""
        given = secret_hash(secret)
        with self._database.write(Lock.USERS) as sql:
            linked = sql.scalar(
                sessions.delete().where(_valid(given, is_link=True)).returning(sessions.c.token_hash)
            )
            user = sql.execute(
                users.select().where(users.c.token_hash == (linked or given), has_valid_token())
            ).first()
            if user is None:
                raise Unauthenticated(
                    "this token or link is unknown, used or expired; ask an admin for a new link"
                )
            record(sql, user.name, "signed in", "by link" if linked else "by token")
            return _insert(sql, user.token_hash, SESSION, is_link=False)

    def visitor(self, secret: str) -> Visitor:
        query = sa.select(users).join(sessions, sessions.c.token_hash == users.c.token_hash)
        with self._database.read() as sql:
            user = sql.execute(
                query.where(_valid(secret_hash(secret), is_link=False), has_valid_token())
            ).first()
        if user is None:
            raise Unauthenticated("you are signed out")
        return Visitor(User(name=user.name, role=user.role), secret_hash(user.token_hash)[:16])

    def end(self, secret: str) -> None:
        with self._database.write(Lock.USERS) as sql:
            sql.execute(sessions.delete().where(sessions.c.secret_hash == secret_hash(secret)))


def _valid(hashed: str, *, is_link: bool) -> sa.ColumnElement[bool]:
    return sa.and_(
        sessions.c.secret_hash == hashed, sessions.c.is_link == is_link, sessions.c.expires_at > now()
    )


def _insert(sql: sa.Connection, token_hash: str, lifetime: timedelta, *, is_link: bool) -> str:
    secret = secrets.token_urlsafe(32)
    sql.execute(sessions.delete().where(sessions.c.expires_at <= now()))
    sql.execute(
        sessions.insert().values(
            secret_hash=secret_hash(secret),
            token_hash=token_hash,
            is_link=is_link,
            expires_at=now() + lifetime,
        )
    )
    return secret
