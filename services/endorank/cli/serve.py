"""endorank serve."""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from endorank.cli.console import fail, note, say
from endorank.cli.options import Cluster

if TYPE_CHECKING:
    from endorank.ranker.model import Model
    from endorank.settings import Settings

app = Typer()


@app.command()
def serve(
    model: Annotated[
        Path | None, Option(help="Serve this model folder. [default: the one promoted last]")
    ] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Of the gRPC gateway. [default: 50051]")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Run the services until Ctrl-C."""
    from endorank.cluster.start import ray_cluster
    from endorank.ranker.model import Model
    from endorank.settings import Settings

    if port:
        os.environ["ENDORANK_PORT"] = str(port)  # the replicas read their settings there
    settings, given = Settings(), Model.read(model) if model else None
    if not cluster:
        check_port(settings)
    prepare_service(settings, given)
    with suppress(KeyboardInterrupt), ray_cluster(settings, cluster, show_logs=True), services(settings):
        signal.pause()


def check_port(settings: "Settings") -> None:
    """Before Ray starts, which takes a while and buries the cause."""
    settings.check_exposure()
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        fail(
            f"cannot listen on port {settings.port}: {os.strerror(error.errno or 0)}; choose another with --port"
        )


def prepare_service(settings: "Settings", model: "Model | None") -> None:
    """Migrate the database, make the first admin, and promote the model if one is given."""
    from endorank.access.users import FIRST_ADMIN, Users
    from endorank.campaign.promotions import push
    from endorank.ranker.model import ModelStore
    from endorank.store.database import Database
    from endorank.store.objects import open_objects

    database, models = Database(settings), ModelStore(open_objects(settings))
    Users(database).add_first_admin(settings.private_home() / settings.admin_token_file.name)
    if model:
        push(database, models.put(model), FIRST_ADMIN.name)
    database.close()


@contextmanager
def services(settings: "Settings") -> Iterator[None]:
    from endorank.deployment import running
    from endorank.settings import address

    note("Starting the services...")
    with running():
        say(
            f"gRPC is served on {address(settings.host, settings.port)}. "
            f"The admin's token is in {settings.admin_token_file}."
        )
        try:
            yield
        finally:
            note("Stopping...")
