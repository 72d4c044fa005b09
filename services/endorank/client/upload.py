"""The sending side of a study, which outlives any one connection."""

import threading
import time
from collections.abc import Iterable, Iterator

from endorank.frames.capture import Capture
from endorank.frames.decoding import MAX_BYTES
from endorank.studies.messages import Start
from endorank.v1.studies_pb2 import End, StreamStudyRequest
from endorank.wire import encode


class Upload:
    """Keeps each frame until the server has acknowledged it. Results come in the order sent."""

    def __init__(self, start: Start, captures: Iterable[Capture]) -> None:
        self.source_error: Exception | None = None  # what `captures` raised
        self._start = start
        self._captures = iter(captures)
        self._unacknowledged: dict[int, StreamStudyRequest] = {}  # by position in `captures`
        self._drawn = 0  # how many have been taken from `captures`
        self._acknowledged = 0  # and how many of those have their result
        self._frame_count = 0
        self._source_has_ended = False
        self._failing_since: float | None = None
        # gRPC draws requests in a thread of its own, which can linger after its call has broken.
        self._drawing = threading.Lock()

    def requests(self) -> Iterator[StreamStudyRequest]:
        """The messages of one call: the start, each frame that has no result yet, and the end."""
        position = self._acknowledged
        yield encode(StreamStudyRequest, start=self._start)
        while self._has(position):
            if request := self._unacknowledged.get(position):
                yield request
            position += 1
        if self.source_error is None:
            yield StreamStudyRequest(end=End(frame_count=self._frame_count))

    def wait_for_more(self) -> None:
        """Wait until there is a frame to send, or `captures` has ended."""
        self._has(self._acknowledged)

    def note_start(self, study_number: int) -> None:
        """Note the server's `started`. Later calls resume this very study, and fail if it was deleted."""
        self._start = self._start.changed(resumes=study_number or None)
        is_waiting_for_source = not self._unacknowledged and not self._source_has_ended
        if is_waiting_for_source:  # the server owes nothing, so it is not failing
            self._failing_since = None

    def acknowledge(self) -> None:
        """Forget the oldest frame, whose result has come."""
        del self._unacknowledged[self._acknowledged]
        self._acknowledged += 1
        self._failing_since = None

    def note_failure(self) -> float:
        """Note a failed call. Returns the seconds for which calls have failed without getting any further."""
        self._failing_since = self._failing_since or time.monotonic()
        return time.monotonic() - self._failing_since

    def _has(self, position: int) -> bool:
        """Whether there is a frame at this position. If it is the next, wait for `captures` to give it."""
        if position < self._drawn:
            return True
        with self._drawing:
            if position == self._drawn and self.source_error is None:
                try:
                    self._draw()
                except Exception as error:  # gRPC would swallow it
                    self.source_error = error
            return position < self._drawn

    def _draw(self) -> None:
        capture = next(self._captures, None)
        if capture is None:
            self._source_has_ended = True
            return
        if capture.image and len(capture.image) > MAX_BYTES:  # to be rejected alone, not with its stream
            capture = capture.model_copy(update={"image": capture.image[: MAX_BYTES + 1]})
        self._unacknowledged[self._drawn] = encode(StreamStudyRequest, frame=capture)
        self._frame_count = max(self._frame_count, capture.index + 1)
        self._drawn += 1
