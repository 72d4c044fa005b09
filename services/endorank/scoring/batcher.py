"""Gathers the frames of all callers into batches, for one thread that owns the hardware."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from endorank.frames.decoding import Pixels
from endorank.scoring.scores import Scores
from endorank.telemetry import measure

Score = Callable[[list[Pixels]], Scores]

LIVE_SECONDS = 2.0  # how long after a live frame another is expected


class _Waiting(NamedTuple):
    score: Score
    pixels: Pixels
    result: Future[Scores]


class Batcher:
    """A batch is whatever waits when the last one ends, so a lone frame never waits for company."""

    def __init__(self, max_batch: int) -> None:
        self._max_batch = max_batch
        self._live: deque[_Waiting] = deque()
        self._bulk: deque[_Waiting] = deque()
        self._last_live, self._live_interval, self._frame_seconds = -LIVE_SECONDS, 0.0, 0.0
        self._busy_since: float | None = None
        self._arrival = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="batcher", daemon=True)
        self._thread.start()

    def submit(self, score: Score, frames: list[Pixels], *, live: bool) -> list[Future[Scores]]:
        waiting = [_Waiting(score, pixels, Future()) for pixels in frames]
        with self._arrival:
            (self._live if live else self._bulk).extend(waiting)
            if live:
                now = time.monotonic()
                self._live_interval, self._last_live = min(now - self._last_live, LIVE_SECONDS), now
            self._arrival.notify()
        return [frame.result for frame in waiting]

    def healthy(self, max_batch_seconds: float = 600) -> bool:
        since = self._busy_since
        return self._thread.is_alive() and (since is None or time.monotonic() - since < max_batch_seconds)

    def _run(self) -> None:
        while True:
            if batch := self._next_batch():
                began = self._busy_since = time.monotonic()
                _score(batch)
                self._busy_since, self._frame_seconds = None, (time.monotonic() - began) / len(batch)

    def _next_batch(self) -> list[_Waiting]:
        with self._arrival:
            while not self._live and (wait := self._bulk_wait()) != 0:
                self._arrival.wait(wait)
            queue = self._live or self._bulk
            hurried = queue is self._bulk and time.monotonic() - self._last_live < LIVE_SECONDS
            batch, size = [queue.popleft()], 1 if hurried else self._max_batch
            while queue and len(batch) < size and queue[0].score is batch[0].score:
                batch.append(queue.popleft())
            waiting = len(self._live) + len(self._bulk)
        measure("queued_frames", waiting)
        measure("batch_size", len(batch))
        return [frame for frame in batch if frame.result.set_running_or_notify_cancel()]

    def _bulk_wait(self) -> float | None:
        """Beside a live stream, bulk frames go one by one, and only if they end before its next is due."""
        if not self._bulk:
            return None
        since = time.monotonic() - self._last_live
        overdue_in = min(3 * self._live_interval, LIVE_SECONDS) - since
        return 0 if since + self._frame_seconds < self._live_interval else max(overdue_in, 0)


def _score(batch: list[_Waiting]) -> None:
    try:
        scores = batch[0].score([frame.pixels for frame in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].result.set_exception(error)
        else:
            for frame in batch:  # so that only the frame at fault fails
                _score([frame])
    else:
        for row, frame in enumerate(batch):
            frame.result.set_result(scores[row : row + 1])
