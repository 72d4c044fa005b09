"""endorank serve."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Option, Typer

from endorank.cli.console import note, say
from endorank.cli.options import Cluster
from endorank.cli.ports import with_usable_ports
from endorank.errors import NotFound

if TYPE_CHECKING:
    from endorank.settings import Settings

app = Typer()


@app.command()
def serve(
    model: Annotated[
        str | None,
        Option(
            "--model", metavar="MODEL", help="A folder, or hf://OWNER/NAME. [default: the one promoted last]"
        ),
    ] = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Of the gRPC gateway. [default: 50051]")
    ] = None,
    web_port: Annotated[
        int | None, Option(min=1, max=65535, help="Of the pages. [default: 8050, or any free port]")
    ] = None,
    cluster: Cluster = None,
) -> None:
    """Run the services until Ctrl-C."""
    from endorank.cluster.start import ray_cluster
    from endorank.platform.startup import admin_link, prepare_service
    from endorank.ranker.grades import missing_levels_warning
    from endorank.ranker.hub import read_model
    from endorank.settings import Settings

    for name, number in (("ENDORANK_PORT", port), ("ENDORANK_WEB_PORT", web_port)):
        if number:
            os.environ[name] = str(number)  # the replicas read their settings there
    settings = Settings()
    given = read_model(model) if model else None
    if not cluster:
        settings = with_usable_ports(settings)
    served = prepare_service(settings, given)
    if given and served != given.id:
        note(f"Serving model {served}, which was promoted after model {given.id}.")
    elif given and given.card.calibration:
        levels = given.card.calibration.levels
        if warning := missing_levels_warning(levels, given.card.preprocessing.plain_images):
            note(f"warning: {warning}")
    with suppress(KeyboardInterrupt), ray_cluster(settings, cluster, show_logs=True), services(settings):
        with suppress(NotFound):  # the first admin may have been revoked
            say(f"Sign in to the pages as admin, once and within an hour: {admin_link(settings)}")
        wait_for_interrupt()


def wait_for_interrupt() -> NoReturn:
    """Sleep until Ctrl-C or SIGTERM raises KeyboardInterrupt.

    The system may hand a signal to any of Ray's threads. `signal.pause` would then sleep on for good,
    since Python runs a handler only when its main thread wakes.
    """
    while True:
        time.sleep(0.2)


@contextmanager
def services(settings: "Settings") -> Iterator[None]:
    from endorank.deployment import running
    from endorank.links import pages_url
    from endorank.settings import address

    note("Starting the services...")
    with running():
        say(
            f"gRPC is served on {address(settings.host, settings.port)}, and the pages on {pages_url(settings)}. "
            f"The admin's token is in {settings.admin_token_file}."
        )
        try:
            yield
        finally:
            note("Stopping...")
