"""endorank answers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import note, say
from endorank.cli.options import PlainImages, Server, connect

app = Typer(name="answers", help="Export and import comparisons and grades.", no_args_is_help=True)

Grades = Annotated[bool, Option("--grades", help="Grades of single frames, instead of comparisons.")]


@app.command("export")
def export_answers(
    file: Annotated[Path, Argument(dir_okay=False)], grades: Grades = False, server: Server = None
) -> None:
    """Write the answers in force to a CSV."""
    from endorank.labelling.answer_tables import answers_csv
    from endorank.labelling.messages import Kind

    kind = Kind.GRADE if grades else Kind.PAIR
    records = connect(server).export_answers(kind)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(answers_csv(records, kind), "utf-8-sig", newline="")
    say(f"Wrote {len(records)} answers to {file}")


@app.command("import")
def import_answers(
    file: Path,
    grades: Grades = False,
    plain_images: PlainImages = False,
    source: Annotated[
        str | None,
        Option(metavar="NAME", help="What to know the file by, if it may move. [default: its full path]"),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Go on although the file may be a copy, or another under an old name.")
    ] = False,
    server: Server = None,
) -> None:
    """Add answers about frames of the pool: left, right and answer; or with --grades, path and grade.

    Importing a corrected file replaces the answers that it gave before.
    """
    from endorank.datasets.reasons import count_unusable
    from endorank.ingest.answers import import_answers_file
    from endorank.labelling.messages import Kind

    kind = Kind.GRADE if grades else Kind.PAIR
    count, imported = import_answers_file(
        connect(server), file, kind, plain=plain_images, name=source, force=force
    )
    known = count - imported.added - imported.not_in_pool
    say(f"Added {imported.added} answers; {known} were there already.")
    if imported.taken_back:
        say(f"Took back {imported.taken_back} answers that this file gave before, and no longer has.")
    if imported.not_in_pool:
        note(f"Left out {imported.not_in_pool} answers about frames that are not in the pool.")
    unusable = count_unusable(file) if grades else 0
    if unusable:
        note(f"Left out {unusable} rows that are marked unusable.")
