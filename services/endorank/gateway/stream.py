"""One StreamStudy call, as three stages that run at once.

    gRPC --> _read --inbox--> _dispatch --outbox--> responses --> gRPC

`_read` decodes the messages. `_dispatch` hands the frames that are waiting, as one group, to a worker.
`responses` waits for each group's rows in turn, and sends them.

The pipes are short. When work is slow, reading stops, and gRPC's flow control slows the client.
An error travels down the pipes too, so that the frames before it are answered first.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import grpc

from endorank.errors import InvalidInput, NotReady, TimedOut
from endorank.frames.capture import Capture
from endorank.gateway.guard import RECHECK_SECONDS, Caller
from endorank.gateway.pipe import Closed, Pipe
from endorank.scoring.scores import FRAMES_PER_CALL
from endorank.studies.intake import Intake
from endorank.studies.messages import FrameResult, Start
from endorank.v1.studies_pb2 import StreamStudyRequest, StreamStudyResponse
from endorank.wire import decode, encode

# Each group costs a call and two commits, so a fast model gets large groups. A slow one gets small
# ones, which keep other streams from waiting long.
GROUP_SECONDS = 0.4
MAX_GROUP_FRAMES = 64
MAX_GROUP_BYTES = 32 * 2**20


class End(NamedTuple):
    """A stream's end message."""

    frame_count: int


Ending = End | Exception  # the last item in either pipe: the end message, or why there is none
Received = Start | Capture | Ending
Group = Future[list[FrameResult]]  # the rows of frames that a worker has been given


class StudyStream:
    """Turns one call's requests into its responses."""

    def __init__(
        self,
        requests: Iterator[StreamStudyRequest],
        context: grpc.ServicerContext,
        caller: Caller,
        idle_seconds: float,
    ) -> None:
        self._requests = requests
        self._context = context
        self._caller = caller
        self._idle_seconds = idle_seconds
        self._inbox: Pipe[Received] = Pipe(has_room=self._group_has_room)
        self._outbox: Pipe[Group | Ending] = Pipe(has_room=lambda items: not items)  # holds one item
        self._opened = threading.Event()  # no frame is read before the study is open
        self._group_size = FRAMES_PER_CALL

    def responses(self, open_study: Callable[[Start], Intake]) -> Iterator[StreamStudyResponse]:
        """Run the call: yield `started`, then a result for each frame, then the study with its curve."""
        # Two groups at a time: one is cleaned while the model has the other.
        workers = ThreadPoolExecutor(2)
        try:
            threading.Thread(target=self._read, daemon=True).start()
            intake = open_study(self._take_start())
            self._opened.set()
            threading.Thread(target=self._dispatch, args=(intake, workers), daemon=True).start()
            yield encode(StreamStudyResponse, started=intake.started)
            yield from self._answer(intake)
        finally:
            self._inbox.close()
            self._outbox.close()
            self._opened.set()  # or the reader would wait for ever, if the study was refused
            workers.shutdown()  # the stream keeps its place under the limit until its work is over

    # Reading

    def _read(self) -> None:
        """Fill the inbox: the start, the captures, and last an ending."""
        with suppress(Closed):
            try:
                self._inbox.put(self._read_until_end())
            except (InvalidInput, NotReady, grpc.RpcError) as error:
                self._inbox.put(error)

    def _read_until_end(self) -> End:
        for position, request in enumerate(self._requests):
            kind = request.WhichOneof("message")
            expected = ("start",) if position == 0 else ("frame", "end")
            if kind not in expected:
                raise InvalidInput("a stream is one start, then frames, then one end")
            if kind == "end":
                return End(request.end.frame_count)
            if kind == "start":
                self._inbox.put(decode(Start, request.start))
                self._opened.wait()
            else:
                self._inbox.put(decode(Capture, request.frame))
        # A cancelled call can look just like this, so only an end message completes a study.
        raise NotReady(
            "the stream closed without an end message; the study is incomplete, and can be resumed"
        )

    def _group_has_room(self, items: list[Received]) -> bool:
        size = sum(len(item.image or b"") for item in items if isinstance(item, Capture))
        return len(items) < self._group_size and size < MAX_GROUP_BYTES

    def _take_start(self) -> Start:
        (first,) = self._take()
        if isinstance(first, Exception):
            raise first
        if not isinstance(first, Start):
            raise InvalidInput("the first message must be a start")
        return first

    def _take(self) -> list[Received]:
        """Wait for the inbox to hold anything, and take it all.

        If the caller stays silent for too long, or their token ends, that error is the only item.
        """
        deadline = time.monotonic() + self._idle_seconds
        items: list[Received] = []
        while not items:
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                message = f"no message came for {self._idle_seconds:g} seconds; the study can be resumed"
                return [TimedOut(message)]
            with suppress(TimeoutError):
                items = self._inbox.take_all(min(seconds_left, RECHECK_SECONDS))
            try:
                self._caller.check_again()
            except Exception as error:
                return [error]
        return items

    # Working

    def _dispatch(self, intake: Intake, workers: ThreadPoolExecutor) -> None:
        """Fill the outbox: one group after another, and last an ending."""
        try:
            ending = None
            while ending is None:
                self._outbox.wait_for_room(self._idle_seconds)
                ending = self._dispatch_group(intake, workers)
            self._outbox.wait_for_room(self._idle_seconds)
            self._outbox.put(ending)
            self._outbox.wait_until_closed(self._idle_seconds)
        except TimeoutError:
            self._context.cancel()  # the client does not read, and would hold its place forever
        except (Closed, RuntimeError):  # the call is over, and so are its workers
            pass

    def _dispatch_group(self, intake: Intake, workers: ThreadPoolExecutor) -> Ending | None:
        """Give a worker the frames that are waiting. Returns the stream's ending, if it has come."""
        items = self._take()
        captures = [item for item in items if isinstance(item, Capture)]
        if captures:
            group = workers.submit(self._work, intake, captures)
            self._outbox.put(group)
            # Frames that were sent before show whether this is the same examination at all,
            # so no later frame is worked on until they have passed.
            if any(capture.index < intake.started.next_index for capture in captures):
                failure = group.exception()  # waits for the worker
                if isinstance(failure, Exception):
                    return failure
        return next((item for item in items if isinstance(item, Ending)), None)

    def _work(self, intake: Intake, captures: list[Capture]) -> list[FrameResult]:
        """Take in a group of frames, and size later groups by how long that took."""
        began = time.perf_counter()
        rows = intake.add(captures)
        scored = sum(1 for row in rows if row.key and row.index >= intake.started.next_index)
        self._group_size = _group_size(frames_per_second=scored / (time.perf_counter() - began))
        return rows

    # Answering

    def _answer(self, intake: Intake) -> Iterator[StreamStudyResponse]:
        """Empty the outbox: each group's rows as they are stored, and at the end message the study."""
        while True:
            (item,) = self._outbox.take_all()
            if isinstance(item, Exception):
                raise item
            if isinstance(item, End):
                yield encode(StreamStudyResponse, study=intake.finish(item.frame_count))
                return
            for row in item.result():
                yield encode(StreamStudyResponse, frame=intake.line.extend(row))


def _group_size(frames_per_second: float) -> int:
    """The frames that take about GROUP_SECONDS, in whole batches."""
    batches = max(round(frames_per_second * GROUP_SECONDS / FRAMES_PER_CALL), 1)
    return min(batches * FRAMES_PER_CALL, MAX_GROUP_FRAMES)
