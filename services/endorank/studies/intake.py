"""Taking in a study's captures: clean, score and store."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from endorank.batches import in_threads
from endorank.errors import Damaged, InvalidInput, NotFound, Unavailable
from endorank.frames.capture import Capture
from endorank.frames.cleaning import Frame, clean, former_key
from endorank.ranker.card import UNFAMILIAR
from endorank.store.room import check_room
from endorank.studies.curve import with_grades
from endorank.studies.live_line import LiveLine
from endorank.studies.messages import FrameResult, Started, Study
from endorank.studies.pending import PendingRow, cleaned, scored
from endorank.studies.writing import StudyWriter, new_rows
from endorank.telemetry import measure

if TYPE_CHECKING:
    from endorank.studies.operations import Studies


class Intake:
    """Takes in the frames of one stream or upload, for a study that is new or resumed.

    `add` may run in several threads at once.
    """

    def __init__(self, studies: "Studies", started: Started) -> None:
        self.started = started
        self._studies = studies
        self._writer = StudyWriter(studies.database, studies.frames, started.study_number)
        self.line = LiveLine(self._writer.rows_at)
        self._card = studies.models.card(started.model_id)
        self._plain = self._card.preprocessing.plain_images
        self._masks = studies.settings.masks
        # Two groups that were cleaned together would reach the model together, which would idle until then.
        self._one_group_at_a_time = threading.Lock()
        self._scoring_threads = ThreadPoolExecutor(2)

    def add(self, captures: list[Capture]) -> list[FrameResult]:
        """Clean, score and store. A result is returned only when its frame and its row are durable."""
        began = time.monotonic()
        check_room(self._studies.settings)
        batch = self._cleaned(captures)
        is_resumed = self.started.next_index > 0 or self.started.complete
        if is_resumed:
            batch = self._with_stored_rows(captures, batch)
        rows = self._score_and_store(batch)
        self._count_outcomes(batch, rows)
        measure("frame_seconds", time.monotonic() - began)
        return with_grades(rows, self._card.calibration)

    def finish(self, frame_count: int) -> Study:
        """Mark the study complete, if exactly this many frames are stored or dropped, and return it with its curve."""
        self._writer.complete(frame_count)
        return self._studies.summarise(self.started.study_number)

    def _cleaned(self, captures: list[Capture]) -> list[PendingRow]:
        clean_one = partial(cleaned, clean=self._clean, square=self._card.square)
        if len(captures) == 1:  # a live frame, which need not wait for threads to start
            return [clean_one(captures[0])]
        with self._one_group_at_a_time:
            return list(in_threads(clean_one, captures))

    def _with_stored_rows(self, captures: list[Capture], batch: list[PendingRow]) -> list[PendingRow]:
        """The batch, in which frames that were sent before have their stored rows, and need no scoring.

        Raises, before anything is stored, if these are the frames of another examination.
        """
        stored = self._writer.rows_at([capture.index for capture in captures])
        batch = [
            self._under_former_key(capture, pending, stored.get(capture.index))
            for capture, pending in zip(captures, batch, strict=True)
        ]
        new = new_rows([pending.row for pending in batch], stored, self.started.complete)
        merged = []
        for pending in batch:
            if pending.row.index in new:
                merged.append(pending)
            else:  # its frame stays, to mend a stored copy that is damaged
                merged.append(PendingRow(stored[pending.row.index], pending.frame, square=None))
        return merged

    def _under_former_key(
        self, capture: Capture, pending: PendingRow, stored: FrameResult | None
    ) -> PendingRow:
        """The pending row, with the stored row's key if that is what release 0.1.0 made of this capture."""
        if stored and stored.key and stored.key != pending.row.key:
            with suppress(InvalidInput, NotFound, Damaged):
                if former_key(self._image(capture), plain=self._plain, masks=self._masks) == stored.key:
                    return PendingRow(replace(pending.row, key=stored.key))
        return pending

    def _score_and_store(self, batch: list[PendingRow]) -> list[FrameResult]:
        """Store the frames while the model scores them, and then store their rows."""
        score = partial(self._studies.scoring, self.started.model_id, live=True)
        scoring = self._scoring_threads.submit(scored, batch, score)
        frames = {pending.frame.key: pending.frame for pending in batch if pending.frame}
        try:
            if frames:
                self._writer.claim(list(frames))
                self._studies.frames.put_all(frames.values())
            return self._writer.add(scoring.result())
        except Exception:  # the study may have been deleted meanwhile; if not, its claim keeps the frames
            with suppress(Unavailable):
                self._writer.abandon(list(frames))
            raise
        finally:
            wait([scoring])

    def _count_outcomes(self, batch: list[PendingRow], rows: list[FrameResult]) -> None:
        """Count the batch's frames in the metrics. One that came with a stored score was counted before."""
        new = [row for pending, row in zip(batch, rows, strict=True) if pending.row.score is None]
        outcomes = Counter(map(_outcome, new))
        for outcome, count in outcomes.items():
            measure("frames", count, outcome=outcome, model=self.started.model_id)

    def _clean(self, capture: Capture) -> Frame:
        is_video = capture.time_seconds is not None
        return clean(self._image(capture), plain=self._plain, masks=self._masks, is_video=is_video)

    def _image(self, capture: Capture) -> bytes:
        if capture.key is not None:
            return self._studies.frames.image(capture.key)
        return capture.image or b""


def _outcome(row: FrameResult) -> str:
    """A row's label in the metrics. Users name the gate's reasons, so those share one."""
    if row.error:
        return "rejected"
    if row.unusable:
        return UNFAMILIAR if row.unusable == UNFAMILIAR else "unusable"
    return str(row.flaw or "assessable")
