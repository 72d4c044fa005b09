"""Deleting a patient or a study, from every part that holds anything of theirs.

Records go first, in one transaction that marks the objects to follow. If the object store then fails,
asking again finishes the job, and so does the service by itself.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.access.events import Erased
from endorank.access.roles import User
from endorank.errors import Forbidden, InvalidInput, NotFound
from endorank.labelling.removal import pooled_frames, remove_patient
from endorank.registry.lineage import flag_learners
from endorank.scoring.stored import CACHE
from endorank.store import disposal
from endorank.store.database import Database
from endorank.store.digests import Digests
from endorank.store.frames import FrameStore
from endorank.store.objects import Objects
from endorank.store.schema import arriving_frames, erased_streams, erasures, now, studies, study_frames
from endorank.studies.stored import StudyRow, look_up_study
from endorank.training.jobs import Jobs
from endorank.values import canonical_id

RECONNECTION = timedelta(days=7)  # for this long, an erased patient's unfinished study cannot begin again
OVERDUE = timedelta(seconds=5)  # until then, marked frames are left to whoever marked them


@dataclass(frozen=True)
class Eraser:
    """Deletes patients and studies. A `request` names one deletion, and marks the frames that it frees."""

    database: Database
    objects: Objects
    digests: Digests

    def erase_patient(self, patient_id: str, by: str) -> Erased:
        """Delete a patient's studies, their frames in the pool, and the answers about those."""
        digest = self.digests.patient(patient_id)
        with disposal.marking(self.database) as sql:
            theirs = studies.select().filter_by(patient_id=canonical_id(patient_id)).with_for_update()
            erased = self._erase(sql, digest, sql.execute(theirs).all())
            if erased:
                record(sql, by, "deleted patient", digest)
        return self._finish_and_report(
            erased,
            digest,
            "there is no patient with this id; for a study that has no patient use --study, "
            "and for a patient who came as DICOM use `pacs delete-patient`",
        )

    def erase_patientless(self, study_id: str, by: str) -> Erased:
        """Like `erase_patient`, for a study that was sent with no patient id, and so is its own patient."""
        digest = self.digests.study(study_id)
        with disposal.marking(self.database) as sql:
            study = look_up_study(sql, study_id, lock=True)
            if study and study.patient_id:
                raise InvalidInput("this study has a patient; delete the patient, or use `studies delete`")
            erased = self._erase(sql, digest, [study] if study else [])
            if erased:
                record(sql, by, "deleted patient", digest, study=study.id if study else None)
        return self._finish_and_report(erased, digest, "there is no study with this id, and none in the pool")

    def delete_study(self, study_id: str, by: User) -> None:
        """Delete one study. Its frames stay if the pool or another study has them."""
        request = f"study {canonical_id(study_id)}"
        with disposal.marking(self.database) as sql:
            study = look_up_study(sql, study_id, lock=True)
            if study:
                if not by.answers_for(study.sender):
                    raise Forbidden("only its sender or an admin may delete a study")
                _drop_studies(sql, [study], request)
                record(sql, by.name, "deleted study", study=study.id)
        frames_left = self._delete_marked(erasures.c.request == request)
        if not study and not frames_left:  # not even of an earlier try
            raise NotFound("there is no study with this id")

    def finish_overdue(self) -> None:
        """Delete the objects that have expired, or that a crash or an outage left behind."""
        is_overdue = erasures.c.noted_at.is_(None) | (erasures.c.noted_at < now() - OVERDUE)
        self._delete_marked(is_overdue, gently=True)

    def _erase(self, sql: sa.Connection, digest: str, their_studies: Sequence[StudyRow]) -> Erased | None:
        """Drop the records, and mark the frames. None if there was nothing."""
        pooled = pooled_frames(digest)
        if not their_studies and not sql.scalar(sa.select(pooled.exists())):
            return None
        disposal.mark(sql, pooled, digest, pooled=True)
        flagged = flag_learners(sql, pooled)
        answers = remove_patient(sql, digest)
        _drop_studies(sql, their_studies, digest)
        self._bar_reconnection(sql, [study for study in their_studies if not study.complete])
        frames = disposal.count_unused(sql, digest)
        return Erased(studies=len(their_studies), frames=frames, answers=answers, flagged_model_ids=flagged)

    def _bar_reconnection(self, sql: sa.Connection, unfinished: Iterable[StudyRow]) -> None:
        sql.execute(erased_streams.delete().where(erased_streams.c.until < now()))
        for study in unfinished:
            digest = self.digests.study(study.study_id)
            sql.execute(erased_streams.insert().values(digest=digest, until=now() + RECONNECTION))

    def _finish_and_report(self, erased: Erased | None, request: str, not_found: str) -> Erased:
        """Delete a request's marked frames, and say what went: now, or as the rest of an earlier try."""
        frames_left = self._delete_marked(erasures.c.request == request)
        if erased:
            return erased
        if frames_left:
            return Erased(studies=0, frames=frames_left, answers=0, flagged_model_ids=[])
        raise NotFound(not_found)

    def _delete_marked(self, which: sa.ColumnElement[bool], *, gently: bool = False) -> int:
        """Delete the objects of these marked frames. Returns how many were marked."""
        with self.database.read() as sql:
            marked = sql.execute(erasures.select().where(which)).all()
        unpooled = [frame.key for frame in marked if frame.was_pooled]
        if unpooled:
            Jobs(self.objects).forget(unpooled)
            for name in list(self.objects.names(CACHE)):  # any of them may hold one of the frames
                self.objects.delete(name)
        disposal.dispose(
            self.database, FrameStore(self.objects), [frame.key for frame in marked], gently=gently
        )
        if marked:
            self.database.scrub()
        return len(marked)


def _drop_studies(sql: sa.Connection, dropped: Iterable[StudyRow], request: str) -> None:
    awaits_disposal = sa.exists().where(erasures.c.key == study_frames.c.key)  # it has only just expired
    is_stored = disposal.ROW_HOLDS_FRAME | awaits_disposal.correlate(study_frames)
    for study in dropped:
        disposal.mark(sql, sa.select(study_frames.c.key).filter_by(study=study.id).where(is_stored), request)
        disposal.mark(sql, sa.select(arriving_frames.c.key).filter_by(study=study.id), request)
        sql.execute(studies.delete().filter_by(id=study.id))
