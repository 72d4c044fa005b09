"""The sending side of a study, which outlives any one connection."""

import threading
from collections.abc import Iterable, Iterator

from endorank.frames.decoding import MAX_BYTES
from endorank.studies.study import Capture, Start
from endorank.v1.studies_pb2 import End, StreamStudyRequest
from endorank.wire import encode


class Upload:
    """Keeps each frame until the server has acknowledged it. Results come in the order sent."""

    def __init__(self, start: Start, captures: Iterable[Capture]) -> None:
        self.source_error: Exception | None = None
        self._start, self._captures = start, iter(captures)
        self._unacknowledged: dict[int, StreamStudyRequest] = {}  # by position in `captures`
        self._drawn = self._acknowledged = self._frame_count = 0
        # gRPC draws requests in a thread of its own, which can linger after its call has broken.
        self._drawing = threading.Lock()

    def requests(self) -> Iterator[StreamStudyRequest]:
        """The messages of one call."""
        position = self._acknowledged
        yield encode(StreamStudyRequest, start=self._start)
        while self._has(position):
            if request := self._unacknowledged.get(position):
                yield request
            position += 1
        if self.source_error is None:
            yield StreamStudyRequest(end=End(frame_count=self._frame_count))

    def wait_for_more(self) -> None:
        """Until there is a frame to send, or `captures` has ended."""
        self._has(self._acknowledged)

    def acknowledge(self) -> None:
        del self._unacknowledged[self._acknowledged]
        self._acknowledged += 1

    def _has(self, position: int) -> bool:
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
        if capture := next(self._captures, None):
            if capture.image and len(capture.image) > MAX_BYTES:  # to be rejected alone, not with its stream
                capture = capture.model_copy(update={"image": capture.image[: MAX_BYTES + 1]})
            self._unacknowledged[self._drawn] = encode(StreamStudyRequest, frame=capture)
            self._frame_count = max(self._frame_count, capture.index + 1)
            self._drawn += 1
