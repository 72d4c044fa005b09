"""One StreamStudy call, as three stages: read, work, answer.

The pipes between them are short. When work is slow, reading stops, and gRPC's flow control slows the client.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import grpc

from endorank.errors import EndorankError, InvalidInput, NotReady, TimedOut
from endorank.frames.capture import Capture
from endorank.gateway.guard import RECHECK_SECONDS, Caller
from endorank.gateway.pipe import Closed, Pipe
from endorank.scoring.scores import FRAMES_PER_CALL
from endorank.studies.intake import Intake
from endorank.studies.messages import FrameResult, Start
from endorank.v1.studies_pb2 import StreamStudyRequest, StreamStudyResponse
from endorank.wire import decode, encode

Ending = int | Exception  # the end message's count, or why there is none
Received = Start | Capture | Ending

# Each group costs a call and two commits, so a fast model gets large groups. A slow one gets small
# ones, which keep other streams from waiting long.
GROUP_SECONDS = 0.4
MAX_GROUP_FRAMES = 64
MAX_GROUP_BYTES = 32 * 2**20


class StudyStream:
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
        self._inbox: Pipe[Received] = Pipe(self._group_has_room)
        self._outbox: Pipe[Future[list[FrameResult]] | Ending] = Pipe(lambda items: not items)
        self._opened = threading.Event()
        self._group_size = FRAMES_PER_CALL

    def responses(self, open_study: Callable[[Start], Intake]) -> Iterator[StreamStudyResponse]:
        # Two groups at a time: one is cleaned while the model has the other.
        workers = ThreadPoolExecutor(2)
        try:
            threading.Thread(target=self._read, daemon=True).start()
            intake = open_study(self._take_start())
            self._opened.set()
            threading.Thread(target=self._dispatch, args=(intake, workers), daemon=True).start()
            yield encode(StreamStudyResponse, started=intake.started)
            while isinstance(item := self._outbox.take_all()[0], Future):
                for row in item.result():
                    yield encode(StreamStudyResponse, frame=row)
            if isinstance(item, Exception):
                raise item
            yield encode(StreamStudyResponse, study=intake.finish(item))
        finally:
            self._inbox.close()
            self._outbox.close()
            self._opened.set()
            workers.shutdown()  # the stream keeps its place under the limit until its work is over

    # Reading

    def _read(self) -> None:
        with suppress(Closed):
            try:
                self._inbox.put(self._read_until_end())
            except (InvalidInput, NotReady, grpc.RpcError) as error:
                self._inbox.put(error)

    def _read_until_end(self) -> int:
        for position, request in enumerate(self._requests):
            kind = request.WhichOneof("message")
            if kind is None or (kind == "start") != (position == 0):
                raise InvalidInput("a stream is one start, then frames, then one end")
            if kind == "end":
                return request.end.frame_count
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
        size = sum(len(item.image or b"") for item in items if type(item) is Capture)
        return len(items) < self._group_size and size < MAX_GROUP_BYTES

    def _take_start(self) -> Start:
        (first,) = self._take()
        if isinstance(first, Exception):
            raise first
        if not isinstance(first, Start):
            raise InvalidInput("the first message must be a start")
        return first

    def _take(self) -> list[Received]:
        """All that has been read, once anything has. Nothing is taken from a caller whose token has ended."""
        deadline = time.monotonic() + self._idle_seconds
        items: list[Received] = []
        while not items:
            if (left := deadline - time.monotonic()) <= 0:
                return [
                    TimedOut(f"no message came for {self._idle_seconds:g} seconds; the study can be resumed")
                ]
            with suppress(TimeoutError):
                items = self._inbox.take_all(min(left, RECHECK_SECONDS))
            try:
                self._caller.check_again()
            except EndorankError as error:
                return [error]
        return items

    # Working

    def _dispatch(self, intake: Intake, workers: ThreadPoolExecutor) -> None:
        try:
            ending = None
            while ending is None:
                self._outbox.wait_for_room(self._idle_seconds)
                items = self._take()
                ending = next((item for item in items if isinstance(item, int | Exception)), None)
                if captures := [item for item in items if isinstance(item, Capture)]:
                    results = workers.submit(self._work, intake, captures)
                    self._outbox.put(results)
                    # Frames that were sent before show whether this is the same examination at all.
                    if any(capture.index < intake.started.next_index for capture in captures):
                        failure = results.exception()
                        ending = failure if isinstance(failure, Exception) else ending
            self._outbox.wait_for_room(self._idle_seconds)
            self._outbox.put(ending)
            self._outbox.wait_until_closed(self._idle_seconds)
        except TimeoutError:
            self._context.cancel()  # the client does not read, and would hold its place forever
        except (Closed, RuntimeError):  # the call is over, and so are its workers
            pass

    def _work(self, intake: Intake, captures: list[Capture]) -> list[FrameResult]:
        began = time.perf_counter()
        rows = intake.add(captures)
        scored = sum(1 for row in rows if row.key and row.index >= intake.started.next_index)
        frames_per_second = scored / (time.perf_counter() - began)
        batches = round(frames_per_second * GROUP_SECONDS / FRAMES_PER_CALL)
        self._group_size = min(max(batches, 1) * FRAMES_PER_CALL, MAX_GROUP_FRAMES)
        return rows
