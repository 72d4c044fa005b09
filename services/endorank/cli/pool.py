"""endorank import."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.campaign import show_pool
from endorank.cli.console import fail, note, progress_bar, table
from endorank.cli.options import Fps, PlainImages, Server, connect
from endorank.cli.pacs import Config

app = Typer()


@app.command("import")
def import_frames(
    data: Annotated[
        list[Path] | None,
        Argument(exists=True, help="CSVs, videos, DICOM, and folders with a subfolder per patient."),
    ] = None,
    study: Annotated[list[str] | None, Option(metavar="ID", help="A stored study; can be repeated.")] = None,
    max_per_patient: Annotated[int, Option(min=1, max=1_000_000)] = 200,
    fps: Fps = 5,
    config: Config = None,
    plain_images: PlainImages = False,
    server: Server = None,
) -> None:
    """Add frames to the pool. Running it again adds only what is new."""
    from endorank.cli.importing import Import
    from endorank.datasets.listing import list_entries
    from endorank.datasets.splits import with_validation
    from endorank.labelling.values import Outcome

    if not data and not study:
        fail("name a folder, a CSV, a video or a --study")
    client = connect(server)
    entries = [entry for source in data or () for entry in list_entries(source)]
    chosen = Import(with_validation(entries), max_per_patient, fps, screened=not plain_images, config=config)
    outcomes = chosen.outcomes

    with progress_bar() as bar:
        results = client.import_frames(
            chosen.images(client.masks()), plain_images=plain_images, max_per_patient=max_per_patient
        )
        for result in bar.track(results, chosen.count, description="Importing"):
            outcomes[result.outcome] += 1
            path = chosen.sent.popleft()
            if result.error:
                note(f"error: {path}: {result.error}")
    for study_id in study or ():
        outcomes.update(
            result.outcome for result in client.import_study(study_id, max_per_patient=max_per_patient)
        )
    table(
        ["frames", "outcome"],
        ([count, outcome.replace("_", " ")] for outcome, count in outcomes.items() if count),
    )
    show_pool(client.campaign().pool)
    if any(entry.grade is not None for entry in entries):
        note("Only the frames were imported. To add their grades, use `endorank answers import --grades`.")
    raise Exit(1 if outcomes[Outcome.REJECTED] else 0)
