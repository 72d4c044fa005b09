"""A bounded queue between two threads, which either can close."""

import threading
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Closed(Exception):
    """The other thread has left."""


class Pipe(Generic[Item]):
    def __init__(self, capacity: int) -> None:
        self._capacity, self._closed = capacity, False
        self._items: deque[Item] = deque()
        self._changed = threading.Condition()

    def wait_for_room(self, timeout: float | None = None) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed or len(self._items) < self._capacity, timeout):
                raise TimeoutError
            if self._closed:
                raise Closed

    def put(self, item: Item) -> None:
        with self._changed:
            self.wait_for_room()
            self._items.append(item)
            self._changed.notify_all()

    def take_all(self, timeout: float | None = None) -> list[Item]:
        """Everything that is there, as soon as anything is."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed or self._items, timeout):
                raise TimeoutError
            if self._closed:
                raise Closed
            items = list(self._items)
            self._items.clear()
            self._changed.notify_all()
            return items

    def wait_until_closed(self, timeout: float) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._closed, timeout):
                raise TimeoutError

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._items.clear()
            self._changed.notify_all()
