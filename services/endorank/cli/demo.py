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
from endorank.cli.serve import admin_link, prepare_service, services, wait_for_interrupt
from endorank.cli.train import prepare, report, scratch_settings, train_job

if TYPE_CHECKING:
    from endorank.client import Capture
    from endorank.datasets.dataset import Dataset
    from endorank.settings import Settings
    from endorank.training.recipe import Recipe

app = Typer()

PAIRS, STUDY_FRAMES, FPS = 160, 120, 5


@app.command()
def demo(
    data: Annotated[
        Path | None, Option(exists=True, help="Real images, as for train. [default: synthetic]")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="For the curve's files.")] = Path(
        "endorank-demo"
    ),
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
    from endorank.experiments.labels import pairs_from_grades
    from endorank.ingest.scoring import stored_pixels_of
    from endorank.ranker.hub import pretrained_file
    from endorank.settings import Settings
    from endorank.training.jobs import Job
    from endorank.training.recipe import Recipe

    # The demo is a service of its own, and must not touch a configured one.
    for name in Settings.model_fields.keys() - {"weights", "masks"}:
        os.environ.pop(f"ENDORANK_{name.upper()}", None)
    os.environ.update({name: str(reserve("127.0.0.1")) for name in ("ENDORANK_PORT", "ENDORANK_WEB_PORT")})
    in_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    recipe = Recipe(epochs=10, min_steps=0).changed(**changes_of(changes))
    with scratch_settings() as settings:
        if data is None:
            say(
                "No --data given: all frames are synthetic drawings, so the figures say nothing about colitis."
            )
        dataset = prepare(
            data or synthetic.write_dataset(settings.home / "drawn", patients=60), settings, None, False
        )
        dataset = dataset.held_out_at_most(STUDY_FRAMES)
        pairs = pairs_from_grades(dataset, 100, seed=0)[:PAIRS]
        pretrained_file(recipe.network, settings.weights)
        with ray_cluster(settings):
            model_id = train_job(Job(pairs=pairs, recipe=recipe, seed=0, plain_images=False), settings)
            prepare_service(settings, report(model_id, dataset, settings).model)
            captures = _held_out(dataset, settings) if data else _drawn()
            with_usable_ports(settings)  # training may have outlasted their reservation
            with services(settings), Client(settings=settings) as client:
                title = "Held-out frames" if data else "Synthetic study"
                study = client.stream_study(title, captures)
                show_curve(study.curve, {}, stored_pixels_of(client, title), False, out, title)
                if in_terminal if stay is None else stay:
                    _start_campaign(dataset, recipe, settings)
                    _invite(settings, title, open_browser=in_terminal)


def _held_out(dataset: "Dataset", settings: "Settings") -> list["Capture"]:
    from endorank.client import Capture
    from endorank.datasets.entry import Split
    from endorank.store.frames import FrameStore
    from endorank.store.objects import open_objects

    frames = FrameStore(open_objects(settings))
    unseen = dataset.samples[Split.TEST] or dataset.samples[Split.VALIDATION]
    return [Capture(index=index, image=frames.png(sample.key)) for index, sample in enumerate(unseen)]


def _drawn() -> list["Capture"]:
    from endorank.client import Capture
    from endorank.experiments.synthetic import jpeg, withdrawal

    frames = enumerate(withdrawal(STUDY_FRAMES))
    return [Capture(index=index, image=jpeg(frame), time_seconds=index / FPS) for index, frame in frames]


def _start_campaign(dataset: "Dataset", recipe: "Recipe", settings: "Settings") -> None:
    """So short that one person can answer a round in a few minutes."""
    from endorank.access.users import FIRST_ADMIN
    from endorank.campaign.values import Plan, Unit
    from endorank.labelling.admission import Candidate
    from endorank.platform import Platform

    platform = Platform.in_process(settings)
    members = [
        Candidate(sample.key, sample.fingerprint, platform.digests.patient(sample.group), split)
        for split, samples in dataset.samples.items()
        for sample in samples
    ]
    platform.pool.add(members, dataset.plain, cap=None, by=FIRST_ADMIN.name)
    plan = Plan(r=30, s=15, unit=Unit.PAIRS, recipe=recipe, test_pairs=15, validation_grades=12)
    platform.campaign.start(plan, FIRST_ADMIN.name)


def _invite(settings: "Settings", study_id: str, open_browser: bool) -> None:
    from endorank.links import study_path

    with suppress(KeyboardInterrupt):
        say(f"See the curve, and compare pairs yourself: {admin_link(settings, study_path(study_id))}")
        say("Ctrl-C ends the demo, and deletes its studies and answers.")
        if open_browser:
            # Through a process that ends at once, or the browser would be stopped along with Ray's processes.
            command = [sys.executable, "-m", "webbrowser", admin_link(settings, study_path(study_id))]
            quiet = subprocess.DEVNULL
            subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
        wait_for_interrupt()
