"""Retention: after a set time a study keeps its curve and its worst frames, and loses the other pixels.

An expired row keeps its key, so the curve stays as it was, but no longer holds its frame in the store.
The frame is marked for disposal in the same transaction, and the eraser's chore deletes it.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import Damaged, NotFound
from endorank.store import disposal
from endorank.store.database import Database
from endorank.store.schema import arriving_frames, erasures, now, studies, study_frames
from endorank.studies.messages import Curve, FrameResult, Mark
from endorank.studies.stored import StoredStudies, StudyRow, WholeStudy, numbered_study

log = logging.getLogger(__name__)

ACTOR = "(retention)"  # in the audit log
TIME_TO_RESUME = timedelta(days=1)  # an incomplete study gets this long at least
MAX_BACKLOG = 10_000  # frames; a patient's unfinished deletion may have to wait behind them


@dataclass(frozen=True)
class Retention:
    """Expires the studies whose last frame was stored more than `days` ago. With None, it does nothing."""

    days: float | None
    database: Database
    build_curve: Callable[[str, list[FrameResult], Sequence[Mark]], Curve]

    def expire_overdue(self) -> None:
        """Expire the studies that are due, as far as deletion keeps up. The rest wait for the next call."""
        if self.days is None:
            return
        overdue = overdue_studies(self.days)
        with self.database.read() as sql:
            due = sql.scalars(overdue.order_by(studies.c.id)).all()
        for number in due:
            if self._frames_to_delete() > MAX_BACKLOG:
                return
            try:
                self._expire(StoredStudies(self.database).read(number), overdue)
            except (NotFound, Damaged) as error:  # with no curve, nobody knows which frames to keep
                log.warning("a study cannot expire: %s", error)

    def _frames_to_delete(self) -> int:
        with self.database.read() as sql:
            return sql.scalar(sa.select(sa.func.count()).select_from(erasures)) or 0

    def _expire(self, whole: WholeStudy, overdue: sa.Select[int]) -> None:
        number = whole.study.id
        kept = self._keys_to_keep(whole)
        is_expiring = sa.and_(
            study_frames.c.study == number, disposal.ROW_HOLDS_FRAME, study_frames.c.key.not_in(kept)
        )
        with disposal.marking(self.database) as sql:
            if _version(numbered_study(sql, number, lock=True)) != _version(whole.study):
                return  # other frames may now be the worst; if it is still due, its turn comes again
            if sql.scalar(overdue.filter_by(id=number)) is None:
                return  # it got frames while it waited for its turn
            disposal.mark(sql, sa.select(study_frames.c.key).where(is_expiring))
            # A stream that broke may have left frames with a claim, but no row.
            disposal.mark(sql, sa.select(arriving_frames.c.key).filter_by(study=number))
            count = sql.execute(study_frames.update().where(is_expiring).values(expired=True)).rowcount
            sql.execute(arriving_frames.delete().filter_by(study=number))
            sql.execute(studies.update().filter_by(id=number).values(expired_at=now()))
            record(sql, ACTOR, "expired frames", f"{count} expired, {len(kept)} kept", study=number)

    def _keys_to_keep(self, whole: WholeStudy) -> set[str]:
        """The frames that a result points to. Marks can be taken back, so those of the unmarked study stay too."""
        indices: set[int] = set()
        for marks in {(), tuple(whole.marks)}:
            curve = self.build_curve(whole.study.model_id, whole.rows, marks)
            for summary in [curve.summary, *curve.segments]:
                indices.update(summary.worst_frames, summary.frames_to_check)
        return {row.key for row in whole.rows if row.index in indices and row.key and not row.expired}


def overdue_studies(days: float) -> sa.Select[int]:
    """The numbers of the studies whose time has run out, and that have not expired since their last frame came."""
    stored_at = sa.func.coalesce(studies.c.frames_stored_at, studies.c.created_at)
    return sa.select(studies.c.id).where(
        stored_at < now() - timedelta(days=days),
        studies.c.complete | (stored_at < now() - TIME_TO_RESUME),
        studies.c.expired_at.is_(None) | (studies.c.expired_at < stored_at),
    )


def _version(study: StudyRow) -> tuple[object, ...]:
    """Changes when the study gets a frame or a mark, or is expired."""
    return study.frames_stored_at, study.frames_received, study.last_mark, study.expired_at
