"""What can be done with studies: take one in, read it, mark it, score it again, compare two."""

import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from endorank.access.audit import record
from endorank.access.roles import User
from endorank.errors import Damaged, Forbidden, InvalidInput, NotFound, NotReady
from endorank.limits import Limit, Turns
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import ScoringBackend
from endorank.scoring.stored import StoredScores
from endorank.settings import Settings
from endorank.store.database import Database
from endorank.store.digests import Digests
from endorank.store.frames import FrameStore
from endorank.store.room import check_room
from endorank.studies.change import change_between
from endorank.studies.curve import build_curve
from endorank.studies.heat import heat_png
from endorank.studies.intake import Intake
from endorank.studies.marks import check_marks
from endorank.studies.messages import Change, Curve, FrameResult, HeatMap, Mark, Start, Study, StudyInfo
from endorank.studies.opening import Opener
from endorank.studies.pending import with_scores
from endorank.studies.retention import Retention
from endorank.studies.stored import (
    StoredStudies,
    WholeStudy,
    info_of,
    listed_score,
    numbered_study,
    why_expired,
)
from endorank.studies.stored_marks import append_marks

log = logging.getLogger(__name__)

MAX_RESCORINGS = 8  # at once
LONG_STUDY_FRAMES = 1000


@dataclass(frozen=True)
class Studies:
    """The operations on studies that every door shares. A `viewer` is the user to name in the audit log."""

    settings: Settings
    database: Database
    digests: Digests
    frames: FrameStore
    models: ModelStore
    scoring: ScoringBackend
    stored_scores: StoredScores
    served_model: Callable[[], str]
    _rescorings: Limit = field(
        default_factory=lambda: Limit(MAX_RESCORINGS, "studies are being scored again")
    )
    _long_curves: Turns = field(default_factory=lambda: Turns(1))

    @property
    def stored(self) -> StoredStudies:
        return StoredStudies(self.database)

    @property
    def retention(self) -> Retention:
        return Retention(self.settings.retention_days, self.database, self._curve)

    def open(self, start: Start, by: str) -> Intake:
        """Begin a study, or go on with one."""
        check_room(self.settings)
        opener = Opener(self.database, self.digests, self.served_model, self.settings.masks)
        return Intake(self, opener.open(start, by))

    def get(self, study_id: str, viewer: str | None, action: str = "viewed study") -> Study:
        """A stored study, with its curve."""
        info = self.stored.info(study_id)
        with self._turn_to_build(info):
            whole = self.stored.read(info.study_number)
            self.stored.audit(viewer, action, info.study_number)
            return self._study(whole)

    def add_marks(
        self,
        study_id: str,
        by: User,
        marks: Sequence[Mark],
        undo: Collection[int] = (),
        replace: bool = False,
    ) -> Study:
        """Add marks and take others back, all or none, and return the study as it then reads."""
        info = self.stored.info(study_id)
        with self._turn_to_build(info):
            stored, rows, _ = self.stored.read(info.study_number)
            if not by.answers_for(stored.sender):
                raise Forbidden("only its sender or an admin may mark a study")
            if stored.complete:
                check_marks(marks, rows)
            with self.database.write() as sql:
                numbered_study(sql, stored.id, lock=True)
                append_marks(sql, stored.id, by.name, marks, set(undo), replace)
                record(sql, by.name, "viewed study", study=stored.id)
            return self.summarise(stored.id)

    def png(self, study_id: str, index: int, viewer: str) -> bytes:
        return self.frames.png(self.stored.frame_key(study_id, index, viewer))

    def heat_map(self, study_id: str, index: int, model_id: str | None, viewer: str | None) -> HeatMap:
        """Which parts of a frame raised the score that a model gives it: by default, the study's own."""
        model_id = model_id or self.stored.info(study_id).model_id
        card = self.models.card(model_id)
        frame = self.frames.pixels(self.stored.frame_key(study_id, index, viewer))
        heat = self.scoring.heat_map(model_id, card.square(frame))
        return HeatMap(png=heat_png(frame, heat), columns=heat.shape[1], values=heat.flatten().tolist())

    def rescore(self, study_id: str, model_id: str | None, viewer: str) -> Study:
        """The study as a model scores its stored frames now. The stored study stays as it is."""
        with self._rescorings.place():
            stored, rows, marks = self.stored.read(study_id)
            self.stored.audit(viewer, "viewed study", stored.id)
            if any(row.expired for row in rows):
                raise NotReady(
                    f"{stored.study_id} cannot be scored again: {why_expired(stored)}. "
                    f"Send it again, or keep to its scores by model {stored.model_id}"
                )
            model_id = model_id or stored.model_id
            card = self.models.card(model_id)
            first_card = self.models.card(stored.model_id)
            if card.preprocessing.plain_images != first_card.preprocessing.plain_images:
                raise InvalidInput(
                    "one model is for plain images and the other for endoscopy, so they need different frames"
                )
            keys = [row.key for row in rows if row.key]
            rows = with_scores(rows, self.stored_scores.fresh(model_id, keys))
            return Study(info=info_of(stored), curve=self._curve(model_id, rows, marks))

    def compare(self, before_id: str, after_id: str, model_id: str | None, viewer: str) -> Change:
        """How a patient changed. Scores of two models are not comparable, so a study may be scored again."""
        pair = [self.stored.info(study_id) for study_id in (before_id, after_id)]
        if not all(info.complete for info in pair):
            raise NotReady("only complete studies can be compared")
        patients = {info.patient_id for info in pair if info.patient_id is not None}
        if len(patients) > 1:
            raise InvalidInput("the studies belong to different patients")
        # A study that has lost frames has only its stored scores, so the other must suit it.
        fixed = [info.model_id for info in pair if self.stored.has_expired_frames(info.study_number)]
        model_id = model_id or (fixed[0] if fixed else self.served_model())
        scored_alike = []
        for info in pair:
            if info.model_id == model_id:
                scored_alike.append(self.get(info.study_id, viewer))
            else:
                scored_alike.append(self.rescore(info.study_id, model_id, viewer))
        return change_between(*scored_alike)

    def summarise(self, number: int) -> Study:
        """Build a study's curve, and if the study is complete, store what listings show of it."""
        whole = self.stored.read(number)
        study = self._study(whole)
        if study.info.complete:
            self.stored.save_summary(whole.study, study.curve.summary)
        return study

    def summarise_outdated(self) -> None:
        """Redo the summaries that an earlier release stored, or that a crash cut off."""
        for number in self.stored.without_summary():
            try:
                self.summarise(number)
            except (NotFound, Damaged) as error:
                log.warning("a study has no summary: %s", error)

    def _turn_to_build(self, info: StudyInfo) -> AbstractContextManager[object]:
        """Building a curve holds Python's lock, so many long ones at once would stall every stream."""
        return self._long_curves.turn() if info.frames_received > LONG_STUDY_FRAMES else nullcontext()

    def _curve(self, model_id: str, rows: list[FrameResult], marks: Sequence[Mark]) -> Curve:
        card = self.models.card(model_id)
        return build_curve(model_id, rows, card.calibration, card.preprocessing.plain_images, marks)

    def _study(self, whole: WholeStudy) -> Study:
        stored, rows, marks = whole
        curve = self._curve(stored.model_id, rows, marks)
        worst_score = listed_score(curve.summary) if stored.complete else None
        return Study(info=info_of(stored).changed(worst_score=worst_score), curve=curve)
