"""A bounded queue between two threads, which either can close."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Closed(Exception):
    """The other thread has left."""


class Pipe(Generic[Item]):
    """Holds as many items as `has_room` allows.

    Any wait raises Closed once the pipe is closed, and TimeoutError once its time is up.
    """

    def __init__(self, has_room: Callable[[list[Item]], bool]) -> None:
        self._has_room = has_room
        self._closed = False
        self._items: list[Item] = []
        self._changed = threading.Condition()

    def wait_for_room(self, timeout: float | None = None) -> None:
        self._wait(lambda: self._has_room(self._items), timeout)

    def put(self, item: Item) -> None:
        with self._changed:
            self.wait_for_room()
            self._items.append(item)
            self._changed.notify_all()

    def take_all(self, timeout: float | None = None) -> list[Item]:
        """Wait until the pipe holds anything, and take it all."""
        with self._changed:
            self._wait(lambda: bool(self._items), timeout)
            items = self._items
            self._items = []
            self._changed.notify_all()
            return items

    def wait_until_closed(self, timeout: float) -> None:
        self._wait(lambda: False, timeout)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._items = []
            self._changed.notify_all()

    def _wait(self, condition: Callable[[], bool], timeout: float | None) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed or condition(), timeout):
                raise TimeoutError
            if self._closed:
                raise Closed
