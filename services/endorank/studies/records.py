"""Studies and their rows in the database."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import Conflict, InvalidInput, NotFound, NotReady
from endorank.store.database import Database
from endorank.store.frames import FrameStore
from endorank.store.schema import arriving_frames, studies, study_frames
from endorank.studies.study import Curve, FrameResult, Start, Started, Study, StudyInfo, StudyPage

MAX_PAGE = 1000
_ROW_COLUMNS = [column for column in study_frames.c if column.name != "study"]
_ROW_FIELDS = {column.name for column in _ROW_COLUMNS}


class StudyRecords:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, start: Start, served_model: Callable[[], str], by: str) -> tuple[int, Started]:
        """The study's number, and what it holds so far. A new study is bound to the served model."""
        with self._database.read() as sql:
            known = sql.scalar(sa.select(studies.c.model_id).where(studies.c.study_id == start.study_id))
        model_id = known or served_model()
        with self._database.write(start.study_id) as sql:
            if not sql.scalar(sa.select(studies.c.id).where(studies.c.study_id == start.study_id)):
                sql.execute(studies.insert().values(**start.model_dump(), model_id=model_id, sender=by))
            study = _find(sql, start.study_id)
            if start.patient_id not in (None, study.patient_id) or start.day not in (None, study.day):
                raise Conflict("this study id is in use with another patient id or day")
            record(sql, by, "sent study", start.study_id)
            held = set(sql.scalars(sa.select(study_frames.c.index).where(study_frames.c.study == study.id)))
        next_index = max(held, default=-1) + 1
        missing = [index for index in range(next_index) if index not in held]
        return study.id, Started(
            model_id=study.model_id, next_index=next_index, missing_indices=missing, complete=study.complete
        )

    def held(self, number: int, rows: list[FrameResult]) -> dict[int, FrameResult]:
        """The stored twins of these rows, by index. Raises if a row contradicts what is stored."""
        with self._database.read() as sql:
            return _twins(sql, number, rows)[0]

    def expect(self, number: int, study_id: str, keys: list[str]) -> None:
        """Before frames are stored, so that they belong to the study even if their rows never come."""
        with self._database.write(study_id) as sql:
            _is_complete(sql, number)
            sql.execute(arriving_frames.insert(), [{"study": number, "key": key} for key in keys])

    def abandon(self, frames: FrameStore, keys: list[str]) -> None:
        """For frames that were stored after their study was deleted."""
        with self._database.write("labelling") as sql:
            frames.delete_unused(sql, keys)

    def add(self, number: int, study_id: str, rows: list[FrameResult]) -> list[FrameResult]:
        """Durably, and all or none. Returns the rows as stored, which for a resent frame is the first."""
        with self._database.write(study_id) as sql:
            twins, replaced = _twins(sql, number, rows)
            new = {row.index: row for row in rows if row.index not in twins}
            if replaced:
                sql.execute(
                    study_frames.delete().where(
                        study_frames.c.study == number, study_frames.c.index.in_(replaced)
                    )
                )
            if new:
                sql.execute(
                    study_frames.insert(),
                    [row.model_dump(include=_ROW_FIELDS) | {"study": number} for row in new.values()],
                )
                received = studies.c.frames_received + len(new) - len(replaced)
                sql.execute(studies.update().where(studies.c.id == number).values(frames_received=received))
            arrived = arriving_frames.c.key.in_([row.key for row in rows if row.key])
            sql.execute(arriving_frames.delete().where(arriving_frames.c.study == number, arrived))
        return [twins.get(row.index) or new[row.index] for row in rows]

    def complete(self, study_id: str, count: int, curve_of: Callable[[list[FrameResult]], Curve]) -> Study:
        with self._database.write(study_id) as sql:
            study = _find(sql, study_id)
            rows = _rows(sql, study_frames.c.study == study.id)
            if rows and rows[-1].index >= count:
                raise InvalidInput(
                    f"the end message counts {count} frames, but index {rows[-1].index} was sent"
                )
            if len(rows) < count:
                first = next((at for at, row in enumerate(rows) if row.index != at), len(rows))
                raise NotReady(
                    f"{count - len(rows)} of {count} frames are missing, the first at index {first}"
                )
            curve = curve_of(rows)
            ending = {"complete": True, "worst_score": curve.summary.worst_score}
            sql.execute(studies.update().where(studies.c.id == study.id).values(ending))
        return Study(info=_info({**study._mapping, **ending}), curve=curve)

    def read(self, study_id: str, viewer: str | None) -> tuple[StudyInfo, list[FrameResult]]:
        with self._database.read() as sql:
            study = _find(sql, study_id)
            rows = _rows(sql, study_frames.c.study == study.id)
        self._viewed(viewer, "viewed study", study_id)
        return _info(study._mapping), rows

    def info(self, study_id: str) -> StudyInfo:
        """What a listing shows of the study."""
        with self._database.read() as sql:
            return _info(_find(sql, study_id)._mapping)

    def frame_key(self, study_id: str, index: int, viewer: str | None) -> str:
        with self._database.read() as sql:
            number = _find(sql, study_id).id
            key = sql.scalar(
                sa.select(study_frames.c.key).where(
                    study_frames.c.study == number, study_frames.c.index == index
                )
            )
        if key is None:
            raise NotFound(f"the study has no stored frame at index {index}")
        self._viewed(viewer, "viewed frame", f"{study_id} #{index}")
        return key

    def page(self, search: str = "", size: int = 0, token: str = "") -> StudyPage:
        size = min(size or 50, MAX_PAGE)
        query = studies.select().order_by(studies.c.id.desc()).limit(size + 1)
        if search:
            columns = studies.c.study_id, studies.c.patient_id
            query = query.where(sa.or_(*(column.icontains(search, autoescape=True) for column in columns)))
        if token:
            if not (token.isdecimal() and len(token) < 10):
                raise InvalidInput("the page token is not one that a listing gave")
            query = query.where(studies.c.id <= int(token))
        with self._database.read() as sql:
            found = sql.execute(query).mappings().all()
        return StudyPage(
            studies=[_info(study) for study in found[:size]],
            next_page_token=str(found[size]["id"]) if len(found) > size else "",
        )

    def _viewed(self, viewer: str | None, action: str, subject: object) -> None:
        if viewer:
            with self._database.write() as sql:
                record(sql, viewer, action, subject)


def _find(sql: sa.Connection, study_id: str) -> sa.Row[Any]:
    if study := sql.execute(studies.select().where(studies.c.study_id == study_id)).first():
        return study
    raise NotFound("there is no study with this id")


def _is_complete(sql: sa.Connection, number: int) -> bool:
    """Also holds off the study's deletion until this transaction ends."""
    study = sa.select(studies.c.complete).where(studies.c.id == number)
    if (complete := sql.scalar(study.with_for_update(read=True, key_share=True))) is None:
        raise NotFound("the study was deleted")
    return complete


def _info(study: Mapping[Any, Any]) -> StudyInfo:
    return StudyInfo(**{name: study[name] for name in StudyInfo.model_fields})


def _rows(sql: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[FrameResult]:
    found = sql.execute(sa.select(*_ROW_COLUMNS).where(*conditions).order_by(study_frames.c.index))
    names = list(found.keys())
    rows = (dict(zip(names, row, strict=True)) for row in found.all())  # faster than `mappings`
    return [FrameResult(**row, assessable=row["key"] is not None and row["flaw"] is None) for row in rows]


def _twins(
    sql: sa.Connection, number: int, rows: Iterable[FrameResult]
) -> tuple[dict[int, FrameResult], set[int]]:
    """The stored rows that these repeat, and the indices of rejected frames that these make good."""
    complete, indices = _is_complete(sql, number), [row.index for row in rows]
    stored = {
        row.index: row
        for row in _rows(sql, study_frames.c.study == number, study_frames.c.index.in_(indices))
    }
    seen, replaced = dict(stored), set()
    for row in rows:
        if complete and row.index not in stored:
            raise Conflict(f"the study is complete, so index {row.index} cannot be added; use a new study id")
        earlier = seen.setdefault(row.index, row)
        if earlier.error and row.key and not complete:
            seen[row.index] = row
            if stored.pop(row.index, None):
                replaced.add(row.index)
        elif (earlier.key, earlier.time_seconds, earlier.segment) != (row.key, row.time_seconds, row.segment):
            raise Conflict(f"index {row.index} already holds another image, time or segment")
    return stored, replaced
