"""Failures that are explained to the user. Each door maps them to its own status codes."""

from typing import Self


class EndorankError(Exception):
    """The message names the cause and is safe to show."""


class InvalidInput(EndorankError):
    """The input is wrong, whatever state the service is in."""


class NotFound(EndorankError):
    """Nothing has this name."""


class Conflict(EndorankError):
    """Something different is already stored under this name."""


class NotReady(EndorankError):
    """The request is sound, but another step must come first."""

    objection: str | None = None  # set if the caller may overrule it

    @classmethod
    def unless_forced(cls, objection: str) -> Self:
        error = cls(f"{objection}; use --force to go on anyway")
        error.objection = objection
        return error


class Unauthenticated(EndorankError):
    """The caller has no valid token."""


class Forbidden(EndorankError):
    """The caller's role does not allow this."""


class Overloaded(EndorankError):
    """A limit on concurrent work is reached."""


class Unavailable(EndorankError):
    """A part of the service cannot be reached; trying again may help."""


class Full(Unavailable):
    """There is no room for more frames. Reading and deleting still work."""


class Damaged(EndorankError):
    """A stored object is not what was written."""


class Abandoned(EndorankError):
    """The caller has left, so the work was stopped."""


class TimedOut(EndorankError):
    """The other side stayed silent for too long."""
