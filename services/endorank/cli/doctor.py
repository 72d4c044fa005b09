"""endorank doctor, and endorank migrate."""

import difflib
import os
import ssl
import uuid
from typing import TYPE_CHECKING

from typer import Exit, Typer

from endorank.cli.console import say
from endorank.errors import EndorankError, InvalidInput, NotFound, NotReady

if TYPE_CHECKING:
    from endorank.settings import Settings

app = Typer()


@app.command()
def doctor() -> None:
    """Check the settings and connections, and say what to fix."""
    from endorank.settings import Settings

    settings, failed = Settings(), False
    for check, remedy in _CHECKS.items():
        name = check.__name__.strip("_")
        try:
            say(f"ok    {name}: {check(settings)}")
        except (EndorankError, OSError) as error:
            say(f"FAIL  {name}: {error}\n      {remedy}")
            failed = True
    raise Exit(int(failed))


@app.command()
def migrate() -> None:
    """Bring the database up to this release's format. Every start does this too."""
    from endorank.settings import Settings

    say(_database(Settings()))


def _settings(settings: "Settings") -> str:
    known = [f"ENDORANK_{name.upper()}" for name in type(settings).model_fields]
    given = [name.upper() for name in os.environ if name.upper().startswith("ENDORANK_")]
    # The bridge has settings of its own, and checks them itself.
    if unknown := [name for name in given if name not in known and not name.startswith("ENDORANK_PACS_")]:
        guesses = (
            f"{name} (did you mean {difflib.get_close_matches(name, known, 1, 0)[0]}?)" for name in unknown
        )
        raise InvalidInput(f"there is no setting {', '.join(guesses)}")
    return f"{len(given)} set"


def _tls(settings: "Settings") -> str:
    settings.check_exposure()
    if not settings.tls_cert:
        return f"off, which is safe on {settings.host}"
    ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings.tls_ca).load_cert_chain(
        settings.tls_cert, settings.tls_key
    )
    return "mutual" if settings.tls_ca else "on"


def _database(settings: "Settings") -> str:
    from endorank.store.database import REVISION, Database

    Database(settings).close()
    return f"{'PostgreSQL' if settings.database_url else 'SQLite'} is at format {REVISION}"


def _objects(settings: "Settings") -> str:
    from endorank.store.objects import LAYOUT, open_objects

    objects, name = open_objects(settings), f"{LAYOUT}/doctor-{uuid.uuid4().hex}"
    objects.put(name, b"check")
    objects.get(name)
    objects.delete(name)
    return f"{f'bucket {settings.s3_bucket}' if settings.s3_url else 'the folder'} can be written and read"


def _weights(settings: "Settings") -> str:
    from endorank.ranker.card import Network
    from endorank.ranker.hub import local_file

    if file := local_file(Network(), settings.weights):
        return str(file)
    raise NotFound("the pretrained weights are not on this machine, so the first training needs the internet")


def _gateway(settings: "Settings") -> str:
    from endorank.client import Client

    with Client(settings=settings) as client:
        try:
            return f"{client.server} serves model {client.served_model_id()}"
        except NotReady:
            return f"{client.server} serves no model yet"


_CHECKS = {
    _settings: "Correct or unset it.",
    _tls: "ENDORANK_TLS_CERT and ENDORANK_TLS_KEY must be a matching pair of PEM files.",
    _database: "Check that PostgreSQL runs, and the host, user, password and database in ENDORANK_DATABASE_URL.",
    _objects: "Check ENDORANK_S3_URL, the two keys, their rights on the bucket, and the free space.",
    _weights: "Run `endorank download`, or name a folder with ENDORANK_WEIGHTS.",
    _gateway: "Start `endorank serve`, or set ENDORANK_SERVER, ENDORANK_TOKEN and ENDORANK_TLS_CA.",
}
