"""endorank import, and endorank answers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from endorank.cli.console import fail, note, progress_bar, say, table
from endorank.cli.options import PlainImages, Server, connect
from endorank.cli.pacs import Config

app = Typer()
answers = Typer(name="answers", help="Export and import comparisons and grades.", no_args_is_help=True)
app.add_typer(answers)

Grades = Annotated[bool, Option("--grades", help="Grades of single frames, instead of comparisons.")]


@app.command("import")
def import_frames(
    data: Annotated[
        list[Path] | None,
        Argument(exists=True, help="CSVs, videos, DICOM, and folders with a subfolder per patient."),
    ] = None,
    study: Annotated[list[str] | None, Option(metavar="ID", help="A stored study; can be repeated.")] = None,
    max_per_patient: Annotated[int, Option(min=1, max=1_000_000)] = 200,
    fps: Annotated[float, Option(help="The most frames to take from each second of video.")] = 5,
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
    if not 0 < fps <= 1000:
        fail("--fps must be above 0, and at most 1000")
    client = connect(server)
    entries = [entry for source in data or () for entry in list_entries(source)]
    chosen = Import(with_validation(entries), max_per_patient, fps, screened=not plain_images, config=config)
    outcomes = chosen.outcomes

    with progress_bar() as bar:
        results = client.import_frames(
            chosen.images(), plain_images=plain_images, max_per_patient=max_per_patient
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
    if any(entry.grade is not None for entry in entries):
        note("Only the frames were imported. To add their grades, use `endorank answers import --grades`.")
    raise Exit(1 if outcomes[Outcome.REJECTED] else 0)


@answers.command("export")
def export_answers(
    file: Annotated[Path, Argument(dir_okay=False)], grades: Grades = False, server: Server = None
) -> None:
    """Write the answers that stand to a CSV."""
    from endorank.labelling.sheets import answers_csv
    from endorank.labelling.values import Kind

    kind = Kind.GRADE if grades else Kind.PAIR
    records = connect(server).export_answers(kind)
    file.write_text(answers_csv(records, kind), "utf-8-sig", newline="")
    say(f"Wrote {len(records)} answers to {file}")


@answers.command("import")
def import_answers(
    file: Path, grades: Grades = False, plain_images: PlainImages = False, server: Server = None
) -> None:
    """Add answers about frames of the pool: left, right and answer; or with --grades, path and grade."""
    from endorank.frames.cleaning import clean
    from endorank.frames.files import read_image
    from endorank.labelling.sheets import read_answers
    from endorank.labelling.values import Kind

    client = connect(server)
    masks, kind = client.masks(), Kind.GRADE if grades else Kind.PAIR
    records = read_answers(
        file, kind, lambda path: clean(read_image(path), plain=plain_images, masks=masks).key
    )
    imported = client.import_answers(records)
    known = len(records) - imported.added - imported.not_in_pool
    say(f"Added {imported.added} answers; {known} were there already.")
    if imported.not_in_pool:
        note(f"Left out {imported.not_in_pool} answers about frames that are not in the pool.")
