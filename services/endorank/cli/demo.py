"""endorank demo."""

import os
import socket
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from endorank.cli.console import say
from endorank.cli.curves import show_curve, stored_pixels_of
from endorank.cli.options import Changes, changes_of
from endorank.cli.serve import prepare_service, services
from endorank.cli.train import prepare, report, scratch_settings, train_job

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
) -> None:
    """Train a small model, start the services, stream a study and show its curve."""
    from endorank.client import Capture, Client
    from endorank.cluster.start import ray_cluster
    from endorank.datasets.listing import Split
    from endorank.experiments import synthetic
    from endorank.experiments.labels import pairs_from_grades
    from endorank.ranker.hub import pretrained_file
    from endorank.settings import Settings
    from endorank.store.frames import FrameStore
    from endorank.store.objects import open_objects
    from endorank.training.jobs import Job
    from endorank.training.recipe import Recipe

    # The demo is a service of its own, and must not touch a configured one.
    for name in Settings.model_fields.keys() - {"weights", "masks"}:
        os.environ.pop(f"ENDORANK_{name.upper()}", None)
    os.environ["ENDORANK_PORT"] = str(_free_port())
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
            if data:
                frames, unseen = (
                    FrameStore(open_objects(settings)),
                    dataset.samples[Split.TEST] or dataset.samples[Split.VALIDATION],
                )
                captures = [
                    Capture(index=index, image=frames.png(sample.key)) for index, sample in enumerate(unseen)
                ]
            else:
                drawn = enumerate(synthetic.withdrawal(STUDY_FRAMES))
                captures = [
                    Capture(index=index, image=synthetic.jpeg(frame), time_seconds=index / FPS)
                    for index, frame in drawn
                ]
            with services(settings), Client(settings=settings) as client:
                title = "Held-out frames" if data else "Synthetic study"
                study = client.stream_study(title, captures)
                show_curve(study.curve, {}, stored_pixels_of(client, title), False, out, title)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
