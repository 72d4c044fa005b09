"""Checks of a set-up, each with what to do if it fails."""

import difflib
import os
import ssl
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from endorank.client import Client
from endorank.errors import Damaged, EndorankError, InvalidInput, NotFound, NotReady
from endorank.platform.integrity import inspect_objects
from endorank.ranker.card import Network
from endorank.ranker.hub import local_file
from endorank.settings import Settings
from endorank.store.database import REVISION, Database
from endorank.store.objects import LAYOUT, open_objects
from endorank.store.room import check_room, free_megabytes
from endorank.store.schema import studies
from endorank.studies.retention import overdue_studies

PROBLEMS_SHOWN = 20
LATE_DAYS = 1  # by then, a service that runs has expired whatever was due

_REMEDIES = {
    "settings": "Correct or unset it.",
    "tls": "ENDORANK_TLS_CERT and ENDORANK_TLS_KEY must be a matching pair of PEM files.",
    "database": "Check that PostgreSQL runs, and the host, user, password and database in ENDORANK_DATABASE_URL.",
    "objects": "Check ENDORANK_S3_URL, the two keys, their rights on the bucket, and the free space.",
    "room": "Reading and deleting still work. ENDORANK_MIN_FREE_MEGABYTES sets the room that is kept.",
    "contents": "Restore them from a backup, or send the same pictures or model again.",
    "retention": "Give `endorank serve` the same ENDORANK_RETENTION_DAYS, and look in its log for what stops it.",
    "weights": "Run `endorank download`, or name a folder with ENDORANK_WEIGHTS.",
    "gateway": "Start `endorank serve`, or set ENDORANK_SERVER, ENDORANK_TOKEN and ENDORANK_TLS_CA.",
}


class Finding(NamedTuple):
    """The outcome of one check."""

    check: str
    text: str
    remedy: str | None = None  # if it failed


def examine(settings: Settings, most_frames: int | None) -> Iterator[Finding]:
    """Run every check. Of the stored frames, only the newest are read if `most_frames` is given."""
    checks: dict[str, Callable[[Settings], str]] = {
        "settings": _settings,
        "tls": _tls,
        "database": open_database,
        "objects": _objects,
        "room": _room,
        "contents": partial(_contents, most_frames=most_frames),
        "retention": _retention,
        "weights": _weights,
        "gateway": _gateway,
    }
    for name, check in checks.items():
        try:
            yield Finding(name, check(settings))
        except (EndorankError, OSError) as error:
            yield Finding(name, str(error), _REMEDIES[name])


def _settings(settings: Settings) -> str:
    known = [f"ENDORANK_{name.upper()}" for name in type(settings).model_fields]
    given = [name.upper() for name in os.environ if name.upper().startswith("ENDORANK_")]
    # The bridge has settings of its own, and checks them itself.
    unknown = [name for name in given if name not in known and not name.startswith("ENDORANK_PACS_")]
    guesses = []
    for name in unknown:
        (closest,) = difflib.get_close_matches(name, known, n=1, cutoff=0)
        guesses.append(f"{name} (did you mean {closest}?)")
    if guesses:
        raise InvalidInput(f"there is no setting {', '.join(guesses)}")
    return f"{len(given)} set"


def _tls(settings: Settings) -> str:
    settings.check_exposure()
    if not settings.tls_cert:
        return f"off, which is safe on {settings.host}"
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings.tls_ca)
    context.load_cert_chain(settings.tls_cert, settings.tls_key)
    return "mutual" if settings.tls_ca else "on"


def open_database(settings: Settings) -> str:
    """Open the database, which migrates it, and say what it is."""
    Database(settings).close()
    return f"{'PostgreSQL' if settings.database_url else 'SQLite'} is at format {REVISION}"


def _objects(settings: Settings) -> str:
    objects = open_objects(settings)
    name = f"{LAYOUT}/doctor-{uuid.uuid4().hex}"
    objects.put(name, b"check")
    objects.get(name)
    objects.delete(name)
    store = f"bucket {settings.s3_bucket}" if settings.s3_url else "the folder"
    return f"{store} can be written and read"


def _room(settings: Settings) -> str:
    check_room(settings)
    free = free_megabytes(settings)
    return "nothing is stored on this machine" if free is None else f"{free:,} MB free"


def _contents(settings: Settings, most_frames: int | None) -> str:
    with closing(Database(settings)) as database:
        found = inspect_objects(database, open_objects(settings), most_frames)
    if found.problems:
        heading = f"{len(found.problems)} objects are missing or damaged"
        raise Damaged("\n      ".join([heading, *found.problems[:PROBLEMS_SHOWN]]))
    return f"{found.models} models and {found.frames:,} frames match their hashes"


def _retention(settings: Settings) -> str:
    days = settings.retention_days
    with closing(Database(settings)) as database, database.read() as sql:
        expired = sql.scalar(sa.select(sa.func.count(studies.c.expired_at)))
        late = sql.scalars(overdue_studies(days + LATE_DAYS)).all() if days else []
    if late:
        raise NotReady(f"{len(late):,} studies should have expired over a day ago")
    policy = f"a study keeps all its frames for {days:g} days" if days else "off"
    return f"{policy}; {expired:,} studies have expired" if expired else policy


def _weights(settings: Settings) -> str:
    if file := local_file(Network(), settings.weights):
        return str(file)
    raise NotFound("the pretrained weights are not on this machine, so the first training needs the internet")


def _gateway(settings: Settings) -> str:
    with Client(settings=settings) as client:
        try:
            return f"{client.server} serves model {client.served_model_id()}"
        except NotReady:
            return f"{client.server} serves no model yet"
