"""What can be done with studies: take one in, read it, score it again, compare two."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from endorank.errors import InvalidInput, NotFound, NotReady
from endorank.frames.cleaning import Frame, clean
from endorank.frames.masks import Mask
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import Scoring
from endorank.scoring.stored import StoredScores
from endorank.store.frames import FrameStore
from endorank.studies.curve import build_curve, with_grades
from endorank.studies.records import StudyRecords
from endorank.studies.rows import Cleaned, cleaned, scored, with_scores
from endorank.studies.study import Capture, Change, FrameResult, Start, Study
from endorank.telemetry import measure


@dataclass(frozen=True)
class Studies:
    records: StudyRecords
    frames: FrameStore
    models: ModelStore
    scoring: Scoring
    stored_scores: StoredScores
    served_model: Callable[[], str]
    masks: tuple[Mask, ...]

    def open(self, start: Start, by: str) -> "Intake":
        return Intake(self, start, by)

    def get(self, study_id: str, viewer: str | None) -> Study:
        info, rows = self.records.read(study_id, viewer)
        return Study(
            info=info, curve=build_curve(info.model_id, rows, self.models.card(info.model_id).calibration)
        )

    def png(self, study_id: str, index: int, viewer: str) -> bytes:
        return self.frames.png(self.records.frame_key(study_id, index, viewer))

    def rescore(self, study_id: str, model_id: str | None, viewer: str) -> Study:
        info, rows = self.records.read(study_id, viewer)
        card = self.models.card(model_id := model_id or info.model_id)
        if card.preprocessing.plain_images != self.models.card(info.model_id).preprocessing.plain_images:
            raise InvalidInput(
                "one model is for plain images and the other for endoscopy, so they need different frames"
            )
        if keys := [row.key for row in rows if row.key]:
            rows = with_scores(rows, self.stored_scores.fresh(model_id, keys))
        return Study(info=info, curve=build_curve(model_id, rows, card.calibration))

    def compare(self, before_id: str, after_id: str, model_id: str | None, viewer: str) -> Change:
        """Scores of two models are not comparable, so a study from another model is scored again."""
        model_id = model_id or self.served_model()
        pair = [self.records.info(study_id) for study_id in (before_id, after_id)]
        if not all(info.complete for info in pair):
            raise NotReady("only complete studies can be compared")
        if len({info.patient_id for info in pair} - {None}) > 1:
            raise InvalidInput("the studies belong to different patients")
        before, after = (
            self.get(info.study_id, viewer)
            if info.model_id == model_id
            else self.rescore(info.study_id, model_id, viewer)
            for info in pair
        )
        was, now = before.curve.summary.worst_score, after.curve.summary.worst_score
        return Change(
            before=before, after=after, worst_score_change=None if was is None or now is None else now - was
        )


class Intake:
    """One visit to a study, new or resumed. `add` may run in several threads at once."""

    def __init__(self, studies: Studies, start: Start, by: str) -> None:
        self._studies, self._study_id = studies, start.study_id
        self._number, self.started = studies.records.open(start, studies.served_model, by)
        self._card = studies.models.card(self.started.model_id)

    def add(self, captures: list[Capture]) -> list[FrameResult]:
        """Clean, score and store. A result is returned only when its frame and its row are durable."""
        studies, began = self._studies, time.monotonic()
        batch = [cleaned(capture, self._clean, self._card.network.side) for capture in captures]
        resumed = self.started.next_index or self.started.complete
        held = studies.records.held(self._number, [one.row for one in batch]) if resumed else {}
        new = [one for one in batch if one.row.index not in held]
        rows = self._score_and_store(new)
        stored = held | {row.index: row for row in rows}
        for outcome, count in Counter(
            "rejected" if row.error else row.flaw or "assessable" for row in rows
        ).items():
            measure("frames", count, outcome=str(outcome), model=self.started.model_id)
        measure("frame_seconds", time.monotonic() - began)
        return with_grades([stored[capture.index] for capture in captures], self._card.calibration)

    def finish(self, frame_count: int) -> Study:
        curve_of = partial(build_curve, self.started.model_id, calibration=self._card.calibration)
        return self._studies.records.complete(self._study_id, frame_count, curve_of)

    def _score_and_store(self, batch: list[Cleaned]) -> list[FrameResult]:
        studies, frames = self._studies, {one.frame.key: one.frame for one in batch if one.frame}
        try:
            with ThreadPoolExecutor(1) as meanwhile:
                rows = meanwhile.submit(
                    scored, batch, partial(studies.scoring, self.started.model_id, live=True)
                )
                if frames:
                    studies.records.expect(self._number, self._study_id, list(frames))
                    studies.frames.put_all(frames.values())
            return studies.records.add(self._number, self._study_id, rows.result())
        except NotFound:  # the study was deleted under the stream
            studies.records.abandon(studies.frames, list(frames))
            raise

    def _clean(self, capture: Capture) -> Frame:
        data = self._studies.frames.image(capture.key) if capture.key is not None else capture.image or b""
        return clean(data, plain=self._card.preprocessing.plain_images, masks=self._studies.masks)
