"""endorank import."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.campaign import show_pool
from endorank.cli.console import fail, note, progress_bar, table
from endorank.cli.options import Config, Fps, PlainImages, Server, connect

app = Typer()


@app.command("import")
def import_frames(
    data: Annotated[
        list[Path] | None,
        Argument(
            exists=True, help="CSVs or workbooks, videos, DICOM, and folders with a subfolder per patient."
        ),
    ] = None,
    study: Annotated[list[str] | None, Option(metavar="ID", help="A stored study; can be repeated.")] = None,
    max_per_patient: Annotated[int, Option(min=1, max=1_000_000)] = 200,
    fps: Fps = 5,
    config: Config = None,
    plain_images: PlainImages = False,
    server: Server = None,
) -> None:
    """Add frames to the pool. Running it again adds only what is new."""
    from endorank.datasets.listing import list_entries
    from endorank.datasets.splits import with_validation
    from endorank.ingest.pooling import PoolImport
    from endorank.labelling.messages import Outcome

    if not data and not study:
        fail("name a folder, a CSV, a video or a --study")
    client = connect(server)
    entries = [entry for source in data or () for entry in list_entries(source)]
    usable = [entry for entry in entries if entry.unusable is None]
    chosen = PoolImport(with_validation(usable), max_per_patient, fps, config, note)
    with progress_bar() as bar:
        task = bar.add_task("Importing", total=chosen.count)
        for _ in chosen.send(client, plain=plain_images):
            bar.advance(task)
        bar.update(task, completed=chosen.count)  # with those that were not sent
    outcomes = chosen.outcomes
    outcomes["skipped: marked unusable"] = len(entries) - len(usable)
    for study_id in study or ():
        outcomes.update(
            result.outcome for result in client.import_study(study_id, max_per_patient=max_per_patient)
        )
    table(
        ["frames", "outcome"],
        ([count, outcome.replace("_", " ")] for outcome, count in outcomes.items() if count),
    )
    show_pool(client.pool_size())
    if any(entry.grade is not None for entry in entries):
        note("Only the frames were imported. To add their grades, use `endorank answers import --grades`.")
    raise Exit(1 if outcomes[Outcome.REJECTED] else 0)
