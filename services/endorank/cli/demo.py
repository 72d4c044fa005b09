"""endorank demo."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from endorank.cli.console import say
from endorank.cli.curves import show_curve
from endorank.cli.options import Changes, changes_of
from endorank.cli.ports import reserve, with_usable_ports
from endorank.cli.serve import services, wait_for_interrupt
from endorank.cli.train import prepare, report, train_job

if TYPE_CHECKING:
    from endorank.settings import Settings

app = Typer()

PAIRS = 160
DEFAULT_OUT = Path("endorank-demo")


@app.command()
def demo(
    data: Annotated[
        Path | None, Option(exists=True, help="Real images, as for train. [default: synthetic]")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="For the curve's files.")] = DEFAULT_OUT,
    changes: Changes = None,
    stay: Annotated[
        bool | None,
        Option("--stay/--no-stay", help="Keep the pages open until Ctrl-C. [default: in a terminal]"),
    ] = None,
) -> None:
    """Train a small model, start the services, stream a study, show its curve and open the pages."""
    from endorank.client import Client
    from endorank.cluster.start import ray_cluster
    from endorank.experiments import synthetic
    from endorank.experiments.demo import STUDY_FRAMES, drawn_study, held_out_study, start_short_campaign
    from endorank.fitting.jobs import job_for
    from endorank.fitting.pairs import pairs_from_grades
    from endorank.fitting.scratch import scratch_settings
    from endorank.ingest.scoring import stored_result
    from endorank.platform.startup import prepare_service
    from endorank.ranker.hub import pretrained_file
    from endorank.settings import Settings
    from endorank.training.recipe import Recipe

    # The demo is a service of its own, and must not touch a configured one.
    for name in Settings.model_fields.keys() - {"weights", "masks"}:
        os.environ.pop(f"ENDORANK_{name.upper()}", None)
    for name in ("ENDORANK_PORT", "ENDORANK_WEB_PORT"):
        os.environ[name] = str(reserve("127.0.0.1"))
    in_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if stay is None:
        stay = in_terminal
    recipe = Recipe(epochs=10, min_steps=0)
    if data is None:  # drawings are quickly learnt
        recipe = recipe.changed(epochs=4, gate_views=200)
    recipe = recipe.changed(**changes_of(changes))
    with scratch_settings() as settings:
        if data is None:
            say(
                "No --data given: all frames are synthetic drawings, so the figures say nothing about colitis."
            )
        images = data or synthetic.write_dataset(settings.home / "drawn", patients=60)
        dataset = prepare(images, settings, fold=None, plain=False).held_out_at_most(STUDY_FRAMES)
        pairs = pairs_from_grades(dataset, percent=100, seed=0)[:PAIRS]
        pretrained_file(recipe.network, settings.weights)  # any download comes before Ray starts
        with ray_cluster(settings):
            model_id = train_job(job_for(dataset, pairs, recipe, seed=0), settings)
            prepare_service(settings, report(model_id, dataset, settings).model)
            captures = held_out_study(dataset, settings) if data else drawn_study()
            with_usable_ports(settings)  # training may have outlasted their reservation
            with services(settings), Client(settings=settings) as client:
                title = "Held-out frames" if data else "Synthetic study"
                study = client.stream_study(title, captures)
                show_curve(stored_result(client, title, study.curve), {}, as_json=False, out=out, title=title)
                if stay:
                    start_short_campaign(dataset, recipe, settings)
                    _invite(settings, title, open_browser=in_terminal)


def _invite(settings: "Settings", study_id: str, open_browser: bool) -> None:
    """Print a link to the study's page, perhaps open it, and wait for Ctrl-C."""
    from endorank.links import study_path
    from endorank.platform.startup import admin_link

    with suppress(KeyboardInterrupt):
        say(f"See the curve, and compare pairs yourself: {admin_link(settings, study_path(study_id))}")
        say("Ctrl-C ends the demo, and deletes its studies and answers.")
        if open_browser:
            # Through a process that ends at once, or the browser would be stopped along with Ray's processes.
            command = [sys.executable, "-m", "webbrowser", admin_link(settings, study_path(study_id))]
            quiet = subprocess.DEVNULL
            subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        wait_for_interrupt()
