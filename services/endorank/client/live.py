"""Send a live study, and drop frames so that its results stay current.

    source --> own thread --> waiting --> prepared --> in flight --> result

The source is never slowed. Few frames are let into flight, and those that wait too long are dropped.
"""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from endorank.client.client import Client
from endorank.errors import InvalidInput
from endorank.frames.capture import Capture
from endorank.studies.messages import FrameResult, Study

MAX_WAIT_SECONDS = 0.2  # long enough that a burst, or a late result, costs no frame
MAX_WAITING = 16  # frames; bounds the memory, however fast the source is
FLIGHT_SECONDS = 0.25  # the service is given as many frames as it answers in this time
MIN_IN_FLIGHT = 2  # one is cleaned while the model has the other
_RATE_SECONDS = 1.0  # over which its answers are counted
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 10


@dataclass(frozen=True)
class Deferred:
    """A capture that is costly to make, and is made only if it will be sent."""

    index: int
    make: Callable[[], Capture]
    source_was_lost: bool = False


def stream_live(
    client: Client,
    study_id: str,
    captures: Iterable[Capture | Deferred],
    *,
    patient_id: str | None = None,
    day: int | None = None,
    on_frame: Callable[[FrameResult], object] | None = None,
    stop: threading.Event | None = None,
) -> Study:
    """Like `Client.stream_study`, but drops the frames that the service has no time for, and tells it so.

    `captures` gives frames as they happen, with rising indices and with times. It is read in another thread.
    The study ends when it does, or when `stop` is set.
    """
    sender = _Sender(stop or threading.Event())

    def note_result(result: FrameResult) -> None:
        sender.note_result()
        if on_frame:
            on_frame(result)

    reading = threading.Thread(target=sender.read, args=(captures,), daemon=True)
    reading.start()
    try:
        sender.wait_for_first()  # a source that fails at once leaves its study id unused
        return client.stream_study(
            study_id, sender.captures(), patient_id=patient_id, day=day, on_frame=note_result
        )
    finally:
        sender.close()
        reading.join(_POLL_SECONDS)
        if reading.is_alive():  # a decoder that returns while Python exits aborts the process
            atexit.register(reading.join, _EXIT_SECONDS)


class _Waiting(NamedTuple):
    frame: Capture | Deferred
    since: float
    losses: int  # how often the source had been lost by then


class _Sender:
    """Stands between three threads: the source's, gRPC's, and the one that gets the results."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._changed = threading.Condition()
        self._waiting: deque[_Waiting] = deque(maxlen=MAX_WAITING)
        self._in_flight = 0
        self._answered_at: deque[float] = deque()
        self._has_ended = False  # whether no more frames will come
        self._source_error: Exception | None = None

    def read(self, frames: Iterable[Capture | Deferred]) -> None:
        """Take each frame as soon as the source has it."""
        losses = 0
        try:
            for frame in frames:
                if frame.source_was_lost:
                    losses += 1
                with self._changed:
                    if self._is_over():
                        return
                    self._waiting.append(_Waiting(frame, time.monotonic(), losses))
                    self._changed.notify_all()
        except Exception as error:
            self._source_error = error
        finally:
            self._end()

    def wait_for_first(self) -> None:
        with self._changed:
            self._wait_for(lambda: bool(self._waiting) or self._is_over())
            if not self._waiting:
                raise self._source_error or InvalidInput("no frame came, so there is no study")

    def captures(self) -> Iterator[Capture]:
        """The frames to send, each with what was missed since the one before."""
        next_index = losses = 0
        while waiting := self._take():
            frame = waiting.frame
            if frame.index < next_index:
                raise InvalidInput(
                    f"a live study's indices must rise, but {frame.index} follows {next_index - 1}"
                )
            capture = frame.make() if isinstance(frame, Deferred) else frame
            if capture.time_seconds is None:
                raise InvalidInput(
                    f"each frame of a live study needs time_seconds, and frame {frame.index} has none"
                )
            yield capture.changed(
                dropped_before=frame.index - next_index, source_was_lost=waiting.losses > losses
            )
            next_index = frame.index + 1
            losses = waiting.losses
        if self._source_error:
            raise self._source_error

    def note_result(self) -> None:
        with self._changed:
            self._in_flight -= 1
            self._answered_at.append(time.monotonic())
            self._changed.notify_all()

    def close(self) -> None:
        """Let the other threads go."""
        with self._changed:
            self._waiting.clear()
            self._end()

    def _take(self) -> _Waiting | None:
        """Once there is room: the next frame, or the newest if the next has waited too long. None at the end."""
        with self._changed:
            self._wait_for(lambda: self._has_room() if self._waiting else self._is_over())
            if not self._waiting:
                return None
            is_behind = time.monotonic() - self._waiting[0].since > MAX_WAIT_SECONDS
            while is_behind and len(self._waiting) > 1:
                self._waiting.popleft()
            self._in_flight += 1
            return self._waiting.popleft()

    def _has_room(self) -> bool:
        """By Little's law, frames in flight take their number over the rate of answers.

        One more is allowed, so that the rate can grow.
        """
        too_old = time.monotonic() - _RATE_SECONDS
        while self._answered_at and self._answered_at[0] < too_old:
            self._answered_at.popleft()
        rate = len(self._answered_at) / _RATE_SECONDS
        return self._in_flight < max(round(rate * FLIGHT_SECONDS) + 1, MIN_IN_FLIGHT)

    def _is_over(self) -> bool:
        return self._has_ended or self._stop.is_set()

    def _end(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()

    def _wait_for(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.wait(_POLL_SECONDS)  # `stop` wakes nobody
