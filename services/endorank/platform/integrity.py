"""Finds the stored objects that are missing or damaged."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from endorank.batches import in_threads
from endorank.errors import Damaged, NotFound, NotReady
from endorank.ranker.model import ModelStore
from endorank.store.database import Database
from endorank.store.digests import Digests
from endorank.store.disposal import ROW_HOLDS_FRAME
from endorank.store.frames import FrameStore
from endorank.store.objects import Objects
from endorank.store.schema import digest_key, models, pool, studies, study_frames


class Inspection(NamedTuple):
    """How many models and frames were read, and what was wrong with them."""

    models: int
    frames: int
    problems: list[str]


def inspect_objects(database: Database, objects: Objects, most_frames: int | None) -> Inspection:
    """Read the key of the digests, every model, and the pool's and studies' newest frames, against their hashes."""
    in_pool = sa.select(pool.c.key).order_by(pool.c.id.desc())
    in_studies = (
        sa.select(study_frames.c.key, studies.c.study_id)
        .join(studies)
        .where(ROW_HOLDS_FRAME)
        .order_by(study_frames.c.study.desc())
    )
    with database.read() as sql:
        has_key = sql.scalar(sa.select(digest_key.c.fingerprint))
        model_ids = sql.scalars(sa.select(models.c.model_id)).all()
        holders = dict.fromkeys(sql.scalars(in_pool.limit(most_frames)), "the pool")
        holders |= {key: f"study {id}" for key, id in sql.execute(in_studies.limit(most_frames))}

    problems = []
    if has_key:
        problems.append(_problem("deletion", lambda: Digests(database, objects).key))
    problems += [_problem(f"model {id}", partial(ModelStore(objects).get, id)) for id in model_ids]
    frames = FrameStore(objects)
    problems += in_threads(lambda key: _problem(holders[key], partial(frames.pixels, key)), holders)
    return Inspection(len(model_ids), len(holders), list(filter(None, problems)))


def _problem(owner: str, read: Callable[[], object]) -> str | None:
    try:
        read()
    except (Damaged, NotFound, NotReady) as error:
        return f"{owner}: {error}"
    return None
