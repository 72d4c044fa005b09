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
_OVERDUE_INTERVALS = 3  # after this many without a frame, a live stream is taken to have paused


class _Waiting(NamedTuple):
    """A frame in a queue, with the model that is to score it and the place for its result."""

    score: Score
    pixels: Pixels
    result: Future[Scores]


class Batcher:
    """Scores frames in batches, with the frames of live streams ahead of bulk work.

    A batch is whatever is waiting when the last one ends, so a lone frame never waits for company.
    Beside a live stream, bulk frames go one at a time, in the gaps between its frames.
    """

    def __init__(self, max_batch: int) -> None:
        self._max_batch = max_batch
        self._live: deque[_Waiting] = deque()
        self._bulk: deque[_Waiting] = deque()
        self._last_live = -LIVE_SECONDS  # when live frames last came; at first, long enough ago
        self._live_interval = 0.0  # the time between their last two arrivals
        self._frame_seconds = 0.0  # what the last batch took for each frame
        self._busy_since: float | None = None
        self._arrival = threading.Condition()  # guards the queues
        self._thread = threading.Thread(target=self._run, name="batcher", daemon=True)
        self._thread.start()

    def submit(self, score: Score, frames: list[Pixels], *, live: bool) -> list[Future[Scores]]:
        """Queue frames to be scored by `score`, and return a future for each."""
        waiting = [_Waiting(score, pixels, Future()) for pixels in frames]
        with self._arrival:
            if live:
                self._live.extend(waiting)
                now = time.monotonic()
                self._live_interval = min(now - self._last_live, LIVE_SECONDS)
                self._last_live = now
            else:
                self._bulk.extend(waiting)
            self._arrival.notify()
        return [frame.result for frame in waiting]

    def healthy(self, max_batch_seconds: float = 600) -> bool:
        """Whether the thread is alive, and not stuck in a batch."""
        busy_since = self._busy_since  # read once, because the thread changes it
        stuck = busy_since is not None and time.monotonic() - busy_since >= max_batch_seconds
        return self._thread.is_alive() and not stuck

    def _run(self) -> None:
        """Score one batch after another, for as long as the process lives."""
        while True:
            batch = self._next_batch()
            if not batch:
                continue
            began = time.monotonic()
            self._busy_since = began
            _score(batch)
            self._busy_since = None
            self._frame_seconds = (time.monotonic() - began) / len(batch)

    def _next_batch(self) -> list[_Waiting]:
        """Wait for frames and take a batch of them. It is empty if all of them have been cancelled."""
        with self._arrival:
            self._wait_for_work()
            if self._live:
                batch = _take(self._live, self._max_batch)
            elif self._seconds_since_live() < LIVE_SECONDS:
                batch = _take(self._bulk, 1)  # the next live frame must not wait for a whole batch
            else:
                batch = _take(self._bulk, self._max_batch)
            queued = len(self._live) + len(self._bulk)
        measure("queued_frames", queued)
        measure("batch_size", len(batch))
        return [frame for frame in batch if frame.result.set_running_or_notify_cancel()]

    def _wait_for_work(self) -> None:
        """Wait until there is a live frame, or a bulk frame that would not delay one."""
        while not self._live:
            if not self._bulk:
                self._arrival.wait()
                continue
            since_live = self._seconds_since_live()
            ends_before_next_live = since_live + self._frame_seconds < self._live_interval
            until_overdue = min(_OVERDUE_INTERVALS * self._live_interval, LIVE_SECONDS) - since_live
            if ends_before_next_live or until_overdue <= 0:
                return
            self._arrival.wait(until_overdue)

    def _seconds_since_live(self) -> float:
        return time.monotonic() - self._last_live


def _take(queue: deque[_Waiting], limit: int) -> list[_Waiting]:
    """Take up to `limit` frames from the front of a queue, as long as they are for one model."""
    first = queue.popleft()
    batch = [first]
    while queue and len(batch) < limit and queue[0].score is first.score:
        batch.append(queue.popleft())
    return batch


def _score(batch: list[_Waiting]) -> None:
    """Score a batch and settle its futures. If it fails, try each frame alone, so that only the culprit fails."""
    try:
        scores = batch[0].score([frame.pixels for frame in batch])
    except Exception as error:
        if len(batch) == 1:
            batch[0].result.set_exception(error)
        else:
            for frame in batch:
                _score([frame])
    else:
        for row, frame in enumerate(batch):
            frame.result.set_result(scores[row : row + 1])
