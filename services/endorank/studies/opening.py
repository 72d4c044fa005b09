"""Which study a start message means: a new one, or one that its sender may go on with."""

from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import Conflict, NotFound
from endorank.frames.masks import Mask
from endorank.store.database import Database, Lock
from endorank.store.digests import Digests
from endorank.store.schema import erased_streams, now, studies
from endorank.studies.messages import Start, Started
from endorank.studies.numbering import missing_indices
from endorank.studies.stored import StudyRow, look_up_study, read_numbering
from endorank.values import canonical_id


@dataclass(frozen=True)
class Opener:
    """Turns a start message into a stored study that its sender may add to."""

    database: Database
    digests: Digests
    served_model: Callable[[], str]
    masks: tuple[Mask, ...]

    def open(self, start: Start, sender: str) -> Started:
        """Find or make the study, and say what it holds so far. A new study is bound to the served model."""
        with self.database.read() as sql:
            known = look_up_study(sql, start.study_id)
        if known is None and start.resumes is None:
            self._create(start, sender)
        with self.database.write() as sql:
            study = look_up_study(sql, start.study_id)
            if study is None or start.resumes not in (None, study.id):
                raise NotFound("the study was deleted")
            _check_is_theirs(study, start, sender)
            self._check_masks(sql, study)
            record(sql, sender, "sent study", study=study.id)
        return self._started(study)

    def _create(self, start: Start, sender: str) -> None:
        self._check_was_not_erased(start.study_id)
        new = studies.insert().values(
            study_id=canonical_id(start.study_id),
            patient_id=start.patient_id,
            day=start.day,
            model_id=self.served_model(),
            sender=sender,
            masks=self._masks_as_stored(),
        )
        with self.database.write(Lock.NEW_STUDIES) as sql:
            if look_up_study(sql, start.study_id) is None:
                sql.execute(new)

    def _check_was_not_erased(self, study_id: str) -> None:
        """Refuse the id of a study that was erased unfinished: its sender must not bring the patient back."""
        still_barred = sa.select(erased_streams.c.digest).where(erased_streams.c.until > now())
        with self.database.read() as sql:
            erased = set(sql.scalars(still_barred))
        if erased and self.digests.study(study_id) in erased:
            raise NotFound("the study was deleted, with its patient")

    def _check_masks(self, sql: sa.Connection, study: StudyRow) -> None:
        """Refuse to add to a study that was begun with other masks. An empty one takes the new masks.

        Release 0.1.0 did not store the masks, so a change goes unnoticed in its studies.
        """
        if study.complete or study.masks in (None, self._masks_as_stored()):
            return
        if study.frames_received:
            raise Conflict(
                "a study with this id exists, and the service's masks have changed since it began; "
                "delete it and send it again"
            )
        sql.execute(studies.update().filter_by(id=study.id).values(masks=self._masks_as_stored()))

    def _masks_as_stored(self) -> list[list[float]]:
        return sorted([mask.left, mask.top, mask.right, mask.bottom] for mask in set(self.masks))

    def _started(self, study: StudyRow) -> Started:
        with self.database.read() as sql:
            held = read_numbering(sql, study.id)
        return Started(
            model_id=study.model_id,
            next_index=max((index + 1 for index, _ in held), default=0),
            missing_indices=list(missing_indices(held)),
            complete=study.complete,
            study_number=study.id,
        )


def _check_is_theirs(study: StudyRow, start: Start, sender: str) -> None:
    """A start may leave out the patient and the day only if its number, or its frames, can show the study."""
    if study.sender != sender:
        raise Conflict("a study with this id exists, from another sender; use a new id")
    for given, stored in [(start.patient_id, study.patient_id), (start.day, study.day)]:
        is_left_out = given is None and (start.resumes is not None or study.frames_received > 0)
        if given != stored and not is_left_out:
            raise Conflict("a study with this id exists, with another patient id or day; use a new id")
