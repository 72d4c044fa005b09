"""Adding rows to a stored study, and ending it. A study is known here by its number, which is never reused."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import Conflict, InvalidInput
from endorank.store import disposal
from endorank.store.database import Database, Lock
from endorank.store.frames import FrameStore
from endorank.store.schema import arriving_frames, now, studies, study_frames
from endorank.studies.clock import check_times
from endorank.studies.messages import FrameResult
from endorank.studies.numbering import check_count
from endorank.studies.stored import numbered_study, read_numbering, read_rows

_STORED_FIELDS = [column.name for column in study_frames.c if column.name != "study"]


class StudyWriter:
    """Writes to one study. Several may do so at once, as when a client reconnects."""

    def __init__(self, database: Database, frames: FrameStore, number: int) -> None:
        self._database = database
        self._frames = frames
        self._number = number

    def rows_at(self, indices: Iterable[int]) -> dict[int, FrameResult]:
        with self._database.read() as sql:
            return self._rows_at(sql, indices)

    def claim(self, keys: list[str]) -> None:
        """Claim frames before they are stored, so that they belong to the study even if their rows never come."""
        with self._database.write(shared=Lock.FRAMES) as sql:
            study = numbered_study(sql, self._number, lock=True)  # so that it is not deleted meanwhile
            sql.execute(arriving_frames.insert(), [{"study": study.id, "key": key} for key in keys])
            sql.execute(studies.update().filter_by(id=study.id).values(frames_stored_at=now()))

    def abandon(self, keys: list[str]) -> None:
        """Delete those of these frames that no record refers to. If the store is down, they go later."""
        with disposal.marking(self._database) as sql:
            disposal.mark_keys(sql, keys)
        disposal.dispose(self._database, self._frames, keys)

    def add(self, rows: list[FrameResult]) -> list[FrameResult]:
        """Store rows durably, all or none. Returns them as stored: a resent frame keeps its first row."""
        with self._database.write() as sql:
            study = numbered_study(sql, self._number, lock=True)
            stored = self._rows_at(sql, [row.index for row in rows])
            new = new_rows(rows, stored, study.complete)
            if new:
                is_replaced = study_frames.c.index.in_(new)  # a rejected frame's row, by a good one
                sql.execute(study_frames.delete().where(self._is_mine(), is_replaced))
                sql.execute(study_frames.insert(), [self._as_stored(row) for row in new.values()])
                replaced = [stored[index] for index in new if index in stored]
                received = study.frames_received + len(new) - len(replaced)
                dropped = study.frames_dropped + _dropped(new.values()) - _dropped(replaced)
                update = studies.update().filter_by(id=self._number)
                sql.execute(update.values(frames_received=received, frames_dropped=dropped))
            if expired := [row.index for row in stored.values() if row.expired]:
                self._restore(sql, expired)
                stored = self._rows_at(sql, stored)
            # The rows now hold the frames, so the claims can go.
            arrived = arriving_frames.c.key.in_([row.key for row in rows if row.key])
            sql.execute(arriving_frames.delete().filter_by(study=self._number).where(arrived))
        return [new.get(row.index) or stored[row.index] for row in rows]

    def complete(self, count: int) -> None:
        """Close the study, if exactly `count` frames are stored or dropped. Only the last, short step holds a lock."""
        columns = study_frames.c.time_seconds, study_frames.c.error
        query = sa.select(*columns).where(self._is_mine()).order_by(study_frames.c.index)
        with self._database.read() as sql:
            study = numbered_study(sql, self._number)
            rows = sql.execute(query).all()
            held = read_numbering(sql, self._number)
        check_count(held, count)
        if study.complete:
            return
        if all(row.error for row in rows):
            self._discard()
            cause = f"none of its frames can be read ({rows[0].error})" if rows else "it has no frames"
            raise InvalidInput(f"the study is not kept, since {cause}")
        check_times([row.time_seconds for row in rows])
        with self._database.write() as sql:
            if numbered_study(sql, self._number, lock=True).frames_received != len(rows):
                raise InvalidInput(f"the end message counts {count} frames, but another call has sent more")
            sql.execute(studies.update().filter_by(id=self._number).values(complete=True))

    def _restore(self, sql: sa.Connection, indices: list[int]) -> None:
        """Let expired rows hold their frames again, where those were sent and stored anew."""
        claimed = sa.select(arriving_frames.c.key).filter_by(study=self._number)
        resent = study_frames.c.index.in_(indices) & study_frames.c.key.in_(claimed)
        sql.execute(study_frames.update().where(self._is_mine(), resent).values(expired=False))

    def _discard(self) -> None:
        """Free the id of a study that has nothing, unless another call has just given it something."""
        with disposal.marking(self._database) as sql:
            study = numbered_study(sql, self._number, lock=True)
            has_readable_frame = sa.exists().where(self._is_mine(), study_frames.c.error.is_(None))
            if not sql.scalar(sa.select(has_readable_frame)):
                disposal.mark(sql, sa.select(arriving_frames.c.key).filter_by(study=study.id))
                sql.execute(studies.delete().filter_by(id=study.id))
                record(sql, study.sender, "deleted study", study=study.id)

    def _rows_at(self, sql: sa.Connection, indices: Iterable[int]) -> dict[int, FrameResult]:
        return {row.index: row for row in read_rows(sql, self._number, indices)}

    def _is_mine(self) -> sa.ColumnElement[bool]:
        return study_frames.c.study == self._number

    def _as_stored(self, row: FrameResult) -> dict[str, object]:
        return {name: getattr(row, name) for name in _STORED_FIELDS} | {"study": self._number}


def new_rows(
    rows: Iterable[FrameResult], stored: Mapping[int, FrameResult], complete: bool
) -> dict[int, FrameResult]:
    """The rows that have to be written, by index.

    A row is written if its index is free, or if it replaces a rejected frame with a good one. Any other
    must repeat what is stored, or it is of another examination.
    """
    new: dict[int, FrameResult] = {}
    for row in rows:
        earlier = new.get(row.index) or stored.get(row.index)
        if earlier is None:
            if complete:
                raise Conflict("a study with this id exists, and is complete; use a new id")
            new[row.index] = row
        elif earlier.error and not row.error and not complete:
            new[row.index] = row
        elif not _is_same_frame(earlier, row):
            raise Conflict(
                "a study with this id exists, with another image, time or segment "
                f"at index {row.index}; use a new id"
            )
    return new


def _is_same_frame(stored: FrameResult, sent: FrameResult) -> bool:
    return (
        stored.key == sent.key and stored.time_seconds == sent.time_seconds and stored.segment == sent.segment
    )


def _dropped(rows: Iterable[FrameResult]) -> int:
    return sum(row.dropped_before for row in rows)
