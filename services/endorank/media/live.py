"""The pictures of live video, on one clock that runs on while the source is lost."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from itertools import dropwhile
from typing import NamedTuple

import cv2

from endorank.errors import InvalidInput
from endorank.media.feeds import SILENT_SECONDS, Connection, Feed
from endorank.media.sampling import Picture, Sampler
from endorank.media.video import four_letters, grabbed_picture

MAX_CLOCK_ERROR_SECONDS = 5  # between two frames; a source's clock that is further out has jumped or stopped
MAX_SPEED = 2  # times real time, for a recording that is piped in, or a backlog
_RETRY_SECONDS = 1


class LivePicture(NamedTuple):
    picture: Picture
    follows_loss: bool  # of the source, since the picture before


class LiveVideo:
    """Takes up to `fps` pictures from each second of a feed, and connects again when it is lost.

    The pictures end when `stop` is set, when a pipe ends, or when the source has been lost for
    `patience_seconds`. A source that never gave a picture more likely has a wrong address, and raises at once.
    """

    def __init__(
        self,
        feed: Feed,
        fps: float,
        patience_seconds: float,
        stop: threading.Event,
        note: Callable[[str], object],
    ) -> None:
        self._feed = feed
        self._patience_seconds = patience_seconds
        self._stop = stop
        self._note = note
        self._sampler = Sampler(fps)
        self._clock = _Clock()
        self._frame_count = 0
        self._is_lost = False
        self._has_gap = False  # since the last picture

    def __iter__(self) -> Iterator[LivePicture]:
        while not self._stop.is_set():
            try:
                yield from self._pictures(self._feed.connect())
            except InvalidInput:
                if self._frame_count == 0 or not self._feed.can_return:
                    raise
            if self._stop.is_set():
                return
            if self._frame_count == 0:
                raise InvalidInput(f"{self._feed.name} gave no picture")
            if not self._feed.can_return or not self._waits_for_return():
                return

    def _pictures(self, connection: Connection) -> Iterator[LivePicture]:
        """The pictures of one connection."""
        capture = connection.capture
        misread = None
        try:
            for stamp in dropwhile(lambda _: _lacks_key_frame(capture), connection.times):
                if misread is None:
                    misread = connection.is_misread()
                if (
                    self._clock.tick(stamp) > SILENT_SECONDS
                ):  # a pipe stays open while its writer has lost video
                    self._has_gap = True
                seconds = self._clock.seconds
                self._frame_count += 1
                if self._stop.is_set():
                    return
                if self._sampler.takes(seconds):
                    picture = grabbed_picture(capture, misread, self._frame_count, seconds)
                    yield LivePicture(picture, follows_loss=self._is_lost or self._has_gap)
                    self._has_gap = False
                    self._note_return()
        finally:
            capture.release()
            self._clock.forget_stamps()

    def _waits_for_return(self) -> bool:
        """Pause before the next try. False if the source has been lost for too long."""
        if not self._is_lost:
            self._is_lost = True
            self._note(f"Lost {self._feed.name}; trying again for {self._patience_seconds:g} s")
        if self._clock.idle_seconds() >= self._patience_seconds:
            self._note(f"Gave up on {self._feed.name}, so the study ends here")
            return False
        self._stop.wait(_RETRY_SECONDS)
        return True

    def _note_return(self) -> None:
        if self._is_lost:
            self._is_lost = False
            self._note(f"Reading {self._feed.name} again")


def _lacks_key_frame(capture: cv2.VideoCapture) -> bool:
    """Whether the first frames of a connection build on one that it missed. They decode as a grey smear.

    The decoder of H.264 holds such frames back by itself, and that codec may have no key frames.
    """
    is_predicted = capture.get(cv2.CAP_PROP_FRAME_TYPE) in (ord("P"), ord("B"))
    return is_predicted and four_letters(capture, cv2.CAP_PROP_FOURCC) != "h264"


class _Clock:
    """Seconds from the first frame: by the source's time stamps, or where those break off, by this machine."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._stamp: float | None = None
        self._ticked_at: float | None = None
        self._zero_at = math.inf  # when time 0 was, judged by the frame that came with the least delay

    def tick(self, stamp: float) -> float:
        """Move on to the next frame, and return the step. Waits, if frames come faster than MAX_SPEED."""
        waited = self.idle_seconds()
        if self._stamp is not None and abs(stamp - self._stamp - waited) <= MAX_CLOCK_ERROR_SECONDS:
            step = stamp - self._stamp
            time.sleep(max(step / MAX_SPEED - waited, 0))
        else:  # not `waited`: a decoder gives up its last frames only when it finds the source lost
            step = max(time.monotonic() - self._zero_at - self.seconds, 0)
        self.seconds += step
        self._stamp = stamp
        self._ticked_at = time.monotonic()
        self._zero_at = min(self._zero_at, self._ticked_at - self.seconds)
        return step

    def idle_seconds(self) -> float:
        return 0.0 if self._ticked_at is None else time.monotonic() - self._ticked_at

    def forget_stamps(self) -> None:
        """The next connection counts from its own start."""
        self._stamp = None
