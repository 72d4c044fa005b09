"""Deleting a patient or a study: the one change that append-only records give way to."""

from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.access.events import Erased
from endorank.access.roles import Permission, User
from endorank.batches import batched
from endorank.campaign.lineage import flag_learners
from endorank.errors import Forbidden, NotFound
from endorank.labelling.effects import refresh
from endorank.labelling.pool import patient_digest
from endorank.scoring.stored import CACHE
from endorank.store.database import Database
from endorank.store.frames import FrameStore
from endorank.store.objects import Objects
from endorank.store.schema import (
    answers,
    arriving_frames,
    erasures,
    patients,
    pool,
    questions,
    studies,
    study_frames,
)
from endorank.training.jobs import Jobs


def erase_patient(database: Database, objects: Objects, patient_id: str, by: str) -> Erased:
    """Records go first, in one transaction that notes the objects to follow; a repeat finishes those."""
    digest = patient_digest(patient_id)
    pooled = sa.select(pool.c.key).where(pool.c.patient == digest)
    about_them = questions.c.left.in_(pooled) | questions.c.right.in_(pooled)
    with database.write("labelling") as sql:
        their_studies = _studies_of(sql, digest)
        _note_frames(sql, pooled, was_pooled=True)
        _note_frames(sql, _frames_of(sql, their_studies), was_pooled=False)
        flagged = flag_learners(sql, pooled)
        answer_count = sql.scalar(
            sa.select(sa.func.count()).select_from(answers).join(questions).where(about_them)
        )
        asked = sql.execute(sa.select(questions.c.left, questions.c.right).where(about_them))
        partners = {key for pair in asked for key in pair if key}
        study_count = sql.execute(studies.delete().where(their_studies)).rowcount
        was_pooled = sql.execute(patients.delete().where(patients.c.digest == digest)).rowcount
        refresh(sql, partners)
        if study_count or was_pooled:
            record(sql, by, "deleted patient", digest)
    frame_count = finish_erasures(database, objects)
    if not (study_count or was_pooled or frame_count):
        raise NotFound(
            "there is no patient with this id; for one that came as DICOM, use `pacs delete-patient`"
        )
    return Erased(studies=study_count, frames=frame_count, answers=answer_count, flagged_model_ids=flagged)


def erase_study(database: Database, objects: Objects, study_id: str, by: User) -> None:
    with database.write("labelling") as sql:
        sender = sql.scalar(sa.select(studies.c.sender).filter_by(study_id=study_id))
        if sender is None:
            raise NotFound("there is no study with this id")
        if sender != by.name and not by.may(Permission.MANAGE):
            raise Forbidden("only its sender or an admin may delete a study")
        _note_frames(sql, _frames_of(sql, studies.c.study_id == study_id), was_pooled=False)
        sql.execute(studies.delete().filter_by(study_id=study_id))
        record(sql, by.name, "deleted study", study_id)
    finish_erasures(database, objects)


def finish_erasures(database: Database, objects: Objects) -> int:
    """Delete the objects of erased records, except frames that someone else has too. Returns their number."""
    with database.read() as sql:
        keys = sql.scalars(sa.select(erasures.c.key)).all()
        unpooled = sql.scalars(sa.select(erasures.c.key).where(erasures.c.was_pooled)).all()
    if not keys:
        return 0
    if unpooled:
        Jobs(objects).forget(unpooled)
        for name in list(objects.names(CACHE)):  # any of them may hold one of the frames
            objects.delete(name)
    frames, deleted = FrameStore(objects), 0
    for run in batched(keys, 100):
        with database.write("labelling") as sql:
            deleted += frames.delete_unused(sql, run)
            sql.execute(erasures.delete().where(erasures.c.key.in_(run)))
    database.scrub()
    return deleted


def _studies_of(sql: sa.Connection, digest: str) -> sa.ColumnElement[bool]:
    """By digest, so that every spelling of an id that the pool takes for one patient is found here too."""
    patient = sa.func.coalesce(studies.c.patient_id, studies.c.study_id)
    return patient.in_(
        [id for id in sql.scalars(sa.select(patient).distinct()) if patient_digest(id) == digest]
    )


def _frames_of(sql: sa.Connection, these_studies: sa.ColumnElement[bool]) -> sa.Select[Any]:
    sql.execute(sa.select(studies.c.id).where(these_studies).with_for_update())  # no stream adds more
    tables = study_frames, arriving_frames
    keys = sa.union(
        *(sa.select(table.c.key).join(studies).where(these_studies) for table in tables)
    ).subquery()
    return sa.select(keys.c.key).where(keys.c.key.is_not(None))


def _note_frames(sql: sa.Connection, keys: sa.Select[Any], was_pooled: bool) -> None:
    new = keys.where(keys.selected_columns.key.not_in(sa.select(erasures.c.key)))
    sql.execute(erasures.insert().from_select(["key", "was_pooled"], new.add_columns(sa.literal(was_pooled))))
