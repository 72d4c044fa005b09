"""endorank studies mark."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from endorank.cli.console import say
from endorank.cli.curves import say_result
from endorank.cli.options import Json, Server, connect


def mark(
    study_id: str,
    sheet: Annotated[
        Path | None, Argument(exists=True, dir_okay=False, help="A CSV or workbook with a row for each mark.")
    ] = None,
    undo: Annotated[
        list[int] | None, Option(metavar="N", min=1, help="Take back the mark with this number.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Take back all of your own earlier marks.")] = False,
    as_json: Json = False,
    server: Server = None,
) -> None:
    """Mark a study's segments, its withdrawal, and stretches to leave out. With no change, list its marks."""
    from endorank.studies.mark_sheets import read_marks

    marks = read_marks(sheet, study_id) if sheet else []
    client = connect(server)
    if marks or undo or replace:
        study = client.add_marks(study_id, marks, undo=undo or (), replace=replace)
    else:
        study = client.study(study_id)
    if as_json:
        print(study.curve.model_dump_json(exclude={"frames"}))
        return
    say_result(study.curve)
    if not study.curve.marks:
        say("The study has no marks.")
