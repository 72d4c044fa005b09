"""Reading stored studies and their rows."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import InvalidInput, NotFound
from endorank.frames.capture import Segment
from endorank.frames.quality import Flaw
from endorank.store.database import Database
from endorank.store.schema import studies, study_frames
from endorank.studies.curve import SUMMARY_VERSION
from endorank.studies.messages import DAYS, FrameResult, Mark, StudyInfo, StudyPage, Summary
from endorank.studies.numbering import Held
from endorank.studies.stored_marks import read_marks_in_force
from endorank.values import canonical_id

USUAL_PAGE = 50
MAX_PAGE = 1000
_MAX_TOKEN_DIGITS = 9  # a page's token is the number of its first study

StudyRow = sa.Row[Any]  # of the table `studies`. Its `id` is the study's number


class WholeStudy(NamedTuple):
    """What a study's curve is built from."""

    study: StudyRow
    rows: list[FrameResult]  # in capture order
    marks: list[Mark]  # those in force


class StoredStudies:
    """Looks up and lists studies. A `viewer` is the user to name in the audit log, or None for no entry."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, study: str | int) -> WholeStudy:
        """All that is stored of a study, by its id or its number."""
        with self._database.read() as sql:
            found = numbered_study(sql, study) if isinstance(study, int) else find_study(sql, study)
            return WholeStudy(found, read_rows(sql, found.id), read_marks_in_force(sql, found.id))

    def info(self, study_id: str) -> StudyInfo:
        """What a listing shows of the study."""
        with self._database.read() as sql:
            return info_of(find_study(sql, study_id))

    def frame_key(self, study_id: str, index: int, viewer: str | None) -> str:
        with self._database.read() as sql:
            study = find_study(sql, study_id)
            row = next(iter(read_rows(sql, study.id, [index])), None)
        if row is None or row.key is None:
            raise NotFound(f"the study has no stored frame at index {index}")
        if row.expired:
            raise NotFound(f"frame {index} is gone: {why_expired(study)}")
        self.audit(viewer, "viewed frame", study.id, f"#{index}")
        return row.key

    def has_expired_frames(self, number: int) -> bool:
        with self._database.read() as sql:
            return bool(
                sql.scalar(
                    sa.select(sa.exists().where(study_frames.c.study == number, study_frames.c.expired))
                )
            )

    def page(self, search: str = "", size: int = 0, token: str = "", viewer: str | None = None) -> StudyPage:
        """Studies whose own id or patient's id holds the search text, newest first."""
        size = min(size or USUAL_PAGE, MAX_PAGE)
        query = studies.select().order_by(studies.c.id.desc()).limit(size + 1)
        search = canonical_id(search)
        if search:
            in_study_id = studies.c.study_id.icontains(search, autoescape=True)
            in_patient_id = studies.c.patient_id.icontains(search, autoescape=True)
            query = query.where(in_study_id | in_patient_id)
        if token:
            if not (token.isdecimal() and len(token) <= _MAX_TOKEN_DIGITS):
                raise InvalidInput("the page token is not one that a listing gave")
            query = query.where(studies.c.id <= int(token))
        with self._database.read() as sql:
            found = sql.execute(query).all()
        shown = found[:size]
        next_token = str(found[size].id) if len(found) > size else ""
        self.audit(viewer, "listed studies", None, len(shown))  # not the search text, which names someone
        return StudyPage(studies=list(map(info_of, shown)), next_page_token=next_token)

    def audit(self, viewer: str | None, action: str, number: int | None, detail: object = "") -> None:
        if viewer:
            with self._database.write() as sql:
                record(sql, viewer, action, detail, study=number)

    def without_summary(self) -> list[int]:
        """The numbers of the complete studies whose stored worst score is absent, or by older rules."""
        outdated = studies.c.summary_version.is_distinct_from(SUMMARY_VERSION)
        with self._database.read() as sql:
            return list(sql.scalars(sa.select(studies.c.id).where(studies.c.complete, outdated)))

    def save_summary(self, study: StudyRow, summary: Summary) -> None:
        """Keep what listings show, so that they need not build each curve, unless a mark has come meanwhile."""
        update = studies.update().filter_by(id=study.id, last_mark=study.last_mark)
        with self._database.write() as sql:
            sql.execute(update.values(worst_score=listed_score(summary), summary_version=SUMMARY_VERSION))


def why_expired(study: StudyRow) -> str:
    return f"the study's retention time ran out on {study.expired_at:%Y-%m-%d}, and only its worst frames were kept"


def listed_score(summary: Summary) -> float | None:
    """The worst score for a listing, where one that is not evaluable would pass for a mild study's."""
    return summary.worst_score if summary.evaluable else None


def look_up_study(sql: sa.Connection, study_id: str, *, lock: bool = False) -> StudyRow | None:
    """The study with this id, or None. Ids are stored trimmed; one that 0.1.0 left untrimmed goes first."""
    spellings = studies.c.study_id.in_([study_id, canonical_id(study_id)])
    exact_first = (studies.c.study_id == study_id).desc()
    query = studies.select().where(spellings).order_by(exact_first)
    return sql.execute(query.with_for_update() if lock else query).first()


def find_study(sql: sa.Connection, study_id: str) -> StudyRow:
    if study := look_up_study(sql, study_id):
        return study
    raise NotFound("there is no study with this id")


def numbered_study(sql: sa.Connection, number: int, *, lock: bool = False) -> StudyRow:
    """The study with this number, which existed a moment ago.

    With `lock`, nobody else changes or deletes it during this transaction.
    """
    query = studies.select().filter_by(id=number)
    if study := sql.execute(query.with_for_update() if lock else query).first():
        return study
    raise NotFound("the study was deleted")


def info_of(study: StudyRow) -> StudyInfo:
    has_sound_day = study.day is not None and study.day in DAYS  # release 0.1.0 stored any number
    return StudyInfo(
        study_id=study.study_id,
        patient_id=study.patient_id,
        day=study.day if has_sound_day else None,
        model_id=study.model_id,
        created_at=study.created_at,
        complete=study.complete,
        study_number=study.id,
        frames_received=study.frames_received,
        frames_dropped=study.frames_dropped,
        worst_score=study.worst_score if study.summary_version == SUMMARY_VERSION else None,
    )


def read_rows(sql: sa.Connection, number: int, indices: Iterable[int] | None = None) -> list[FrameResult]:
    """A study's rows in capture order: all, or those at the given indices."""
    query = study_frames.select().filter_by(study=number).order_by(study_frames.c.index)
    if indices is not None:
        query = query.where(study_frames.c.index.in_(indices))
    return list(map(_result_of, sql.execute(query)))


def read_numbering(sql: sa.Connection, number: int) -> list[Held]:
    """Each stored index of a study, in order, with how many were dropped before it."""
    columns = study_frames.c.index, study_frames.c.dropped_before
    query = sa.select(*columns).filter_by(study=number).order_by(study_frames.c.index)
    return [(index, dropped or 0) for index, dropped in sql.execute(query)]


def _result_of(stored: Sequence[Any]) -> FrameResult:
    _, index, key, time_seconds, segment, score, uncertainty, flaw, error, *later = stored
    unusable, sketch, dropped, lost, expired = later
    return FrameResult(
        index=index,
        key=key,
        time_seconds=time_seconds,
        segment=Segment(segment) if segment else None,
        score=score,
        uncertainty=uncertainty,
        assessable=key is not None and flaw is None and unusable is None,
        flaw=Flaw(flaw) if flaw else None,
        error=error,
        unusable=unusable,
        sketch=sketch,
        dropped_before=dropped or 0,
        source_was_lost=bool(lost),
        expired=bool(expired),
    )
