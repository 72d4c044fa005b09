"""endorank doctor, and endorank migrate."""

from typing import Annotated

from typer import Exit, Option, Typer

from endorank.cli.console import say

app = Typer()

NEWEST_FRAMES = 5000


@app.command()
def doctor(
    all_frames: Annotated[
        bool, Option("--all-frames", help=f"Check every stored frame, not only the newest {NEWEST_FRAMES:,}.")
    ] = False,
) -> None:
    """Check the settings, the connections and what is stored, and say what to fix."""
    from endorank.doctor import examine
    from endorank.settings import Settings

    failed = False
    for finding in examine(Settings(), None if all_frames else NEWEST_FRAMES):
        if finding.remedy:
            say(f"FAIL  {finding.check}: {finding.text}\n      {finding.remedy}")
            failed = True
        else:
            say(f"ok    {finding.check}: {finding.text}")
    raise Exit(int(failed))


@app.command()
def migrate() -> None:
    """Bring the database up to this release's format. Every start does this too."""
    from endorank.doctor import open_database
    from endorank.settings import Settings

    say(open_database(Settings()))
