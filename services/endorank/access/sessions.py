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
    """The user of a browser that is signed in."""

    user: User
    tag: str  # tells this user from a namesake on another service, and opens nothing


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def link(self, name: str, lifetime: timedelta, by: str) -> str:
        """Make a link that signs a user in once, and return its secret."""
        exact_first = (users.c.name == name).desc()
        theirs = sa.select(users.c.token_hash).where(is_named(name), has_valid_token()).order_by(exact_first)
        with self._database.write(Lock.USERS) as sql:
            token_hash = sql.scalar(theirs)
            if not token_hash:
                raise NotFound(f"there is no user {name} with a token; add one first")
            record(sql, by, "made sign-in link", name)
            return _insert(sql, token_hash, lifetime, is_link=True)

    def start(self, secret: str) -> str:
        """Sign in with a token or a link's secret, and return the secret of the new session."""
        given = secret_hash(secret)
        with self._database.write(Lock.USERS) as sql:
            use_up_link = sessions.delete().where(_valid(given, is_link=True))
            linked_hash = sql.scalar(use_up_link.returning(sessions.c.token_hash))
            token_hash = linked_hash or given  # if it is no link, it may be a token
            user = sql.execute(
                users.select().where(users.c.token_hash == token_hash, has_valid_token())
            ).first()
            if user is None:
                raise Unauthenticated(
                    "this token or link is unknown, used or expired; ask an admin for a new link"
                )
            record(sql, user.name, "signed in", "by link" if linked_hash else "by token")
            return _insert(sql, user.token_hash, SESSION, is_link=False)

    def visitor(self, secret: str) -> Visitor:
        """Whose session has this secret. Raises if it is nobody's, or has ended."""
        query = sa.select(users).join(sessions, sessions.c.token_hash == users.c.token_hash)
        is_this_session = _valid(secret_hash(secret), is_link=False)
        with self._database.read() as sql:
            user = sql.execute(query.where(is_this_session, has_valid_token())).first()
        if user is None:
            raise Unauthenticated("you are signed out")
        return Visitor(User(name=user.name, role=user.role), tag=secret_hash(user.token_hash)[:16])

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
