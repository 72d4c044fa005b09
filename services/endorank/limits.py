"""Limits on how much work of one kind goes on at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from endorank.callers import stop_if_abandoned
from endorank.errors import Overloaded


class Limit:
    """A number of places. Work that finds none is refused at once, since waiting would hold a thread too."""

    def __init__(self, places: int, what: str) -> None:
        self._free = threading.Semaphore(places)
        self._refusal = f"{places} {what}, which is the limit; try again shortly"

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._free.acquire(blocking=False):
            raise Overloaded(self._refusal)
        try:
            yield
        finally:
            self._free.release()


class Turns:
    """A number of places, for which work waits as long as its caller does."""

    def __init__(self, places: int) -> None:
        self._free = threading.Semaphore(places)

    @contextmanager
    def turn(self) -> Iterator[None]:
        while not self._free.acquire(timeout=0.2):
            stop_if_abandoned()
        try:
            stop_if_abandoned()
            yield
        finally:
            self._free.release()
