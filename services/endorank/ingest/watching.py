"""A live study from a source of video, through a gateway."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from endorank.client import Client, Deferred, stream_live
from endorank.errors import Conflict, NotFound
from endorank.frames.capture import MAX_FRAMES, Capture
from endorank.ingest.masking import masks_by_device
from endorank.media.feeds import Feed
from endorank.media.live import LiveVideo
from endorank.media.reader import Reader
from endorank.media.sampling import Picture
from endorank.studies.clock import MAX_HOURS
from endorank.studies.messages import FrameResult, Study

MAX_FPS = 60  # the service refuses a study with more
_LATE_SECONDS = 5  # of video without a result


@dataclass
class Watch:
    """Streams a feed as one study, until it ends, stays lost for `patience_seconds`, or `stop` is set."""

    client: Client
    feed: Feed
    fps: float
    patience_seconds: float
    on_frame: Callable[[FrameResult], object]
    note: Callable[[str], object]
    stop: threading.Event = field(default_factory=threading.Event)
    _unanswered_since: float | None = field(default=None, init=False)

    def run(self, study_id: str, patient_id: str | None = None, day: int | None = None) -> Study:
        self._check_is_new(study_id)
        masks = masks_by_device(self.client.masks(), bridge_config=None)
        reader = Reader(min(self.fps, MAX_FPS), masks, plain=self.client.serves_plain_images())
        try:
            return stream_live(
                self.client,
                study_id,
                self._frames(reader),
                patient_id=patient_id,
                day=day,
                on_frame=self._note_result,
                stop=self.stop,
            )
        finally:
            self.stop.set()  # or a lost source would still be tried

    def _check_is_new(self, study_id: str) -> None:
        """Live video cannot be sent again, so nothing could show that a stored study is this examination."""
        try:
            self.client.study(study_id)
        except NotFound:
            return
        raise Conflict(f"there is already a study {study_id}; a live study needs a new id")

    def _frames(self, reader: Reader) -> Iterator[Deferred]:
        video = LiveVideo(self.feed, reader.fps, self.patience_seconds, self.stop, self.note)
        for index, (picture, follows_loss) in enumerate(video):
            if index == MAX_FRAMES or (picture.seconds or 0) > 3600 * MAX_HOURS:
                self.note(f"A study holds {MAX_FRAMES:,} frames and {MAX_HOURS} hours, so this one ends here")
                return
            self._note_if_late()
            yield Deferred(index, partial(_capture, reader, index, picture), follows_loss)

    def _note_if_late(self) -> None:
        now = time.monotonic()
        since = self._unanswered_since
        if since is None:
            self._unanswered_since = now
        elif now - since > _LATE_SECONDS:
            self._unanswered_since = now
            self.note("Waiting for the service; frames are dropped until it answers")

    def _note_result(self, result: FrameResult) -> None:
        self._unanswered_since = None
        self.on_frame(result)


def _capture(reader: Reader, index: int, picture: Picture) -> Capture:
    return reader.read_live(picture).capture(index, picture.seconds)
