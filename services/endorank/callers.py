"""Lets long work notice that whoever asked for it has left."""

from collections.abc import Callable
from contextvars import ContextVar

from endorank.errors import Abandoned

# A door sets it for each request. Work that no caller waits for, such as a round's, always goes on.
caller_is_waiting: ContextVar[Callable[[], bool]] = ContextVar("caller_is_waiting", default=lambda: True)


def stop_if_abandoned() -> None:
    if not caller_is_waiting.get()():
        raise Abandoned("the caller has left")
