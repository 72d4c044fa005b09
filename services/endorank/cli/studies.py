"""endorank studies."""

import sys
from itertools import islice
from typing import Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import fail, say, table
from endorank.cli.curves import Out, show_curve
from endorank.cli.marks import mark
from endorank.cli.options import Json, Server, connect

app = Typer(name="studies", help="List, show, compare, mark and delete stored studies.", no_args_is_help=True)

USUAL_LIMIT = 50

ModelId = Annotated[str | None, Option(metavar="ID", help="Score the stored frames again with this model.")]


@app.command("list")
def list_studies(
    search: Annotated[str, Argument(help="Part of a study id or patient id.")] = "",
    limit: Annotated[
        int | None, Option(min=1, help=f"[default: {USUAL_LIMIT}, or all with --csv or --json]")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print a cohort's table, as in studies.csv.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print that table as JSON.")] = False,
    server: Server = None,
) -> None:
    """The newest studies."""
    if as_csv and as_json:
        fail("choose one of --csv and --json")
    if as_csv or as_json:
        from endorank.cohort.stored import stored_table

        found = stored_table(connect(server), search, limit)
        text = found.csv() if as_csv else f"{found.json()}\n"
        sys.stdout.buffer.write(text.encode())  # UTF-8, whatever the terminal's code page
        return
    newest = islice(connect(server).studies(search), limit or USUAL_LIMIT)
    rows = (
        [
            study.study_id,
            study.patient_id,
            f"{study.created_at:%Y-%m-%d %H:%M}",
            study.frames_received,
            study.complete,
            study.worst_score,
            study.model_id,
        ]
        for study in newest
    )
    table(["study", "patient", "received", "frames", "complete", "worst score", "model"], rows)


@app.command()
def show(
    study_id: str, model: ModelId = None, as_json: Json = False, out: Out = None, server: Server = None
) -> None:
    """A study's curve."""
    from endorank.ingest.scoring import stored_result

    client = connect(server)
    study = client.rescore(study_id, model) if model else client.study(study_id)
    title = "Severity" if study.info.complete else "Severity of an incomplete study"
    result = stored_result(client, study_id, study.curve)
    show_curve(result, {}, as_json, out, title, study_id=study_id, complete=study.info.complete)


@app.command()
def compare(
    before: str, after: str, model: ModelId = None, as_json: Json = False, server: Server = None
) -> None:
    """Two studies of one patient, both scored by one model, in the order of their days."""
    from endorank.studies.wording import change_in_words, headline

    change = connect(server).compare(before, after, model)
    if as_json:
        print(change.model_dump_json())
        return
    for when, study in [("Before", change.before), ("After", change.after)]:
        say(f"{when}, {study.info.study_id}: {headline(study.curve.summary)}")
    say("\n".join(filter(None, change_in_words(change))))
    if change.worst_score_change is not None:
        say(f"Change: {change.worst_score_change:+.2f}, by model {change.after.curve.model_id}")


app.command()(mark)


@app.command()
def delete(study_id: str, server: Server = None) -> None:
    """Remove a study, and its frames unless another study or the pool has them."""
    connect(server).delete_study(study_id)
    say("Deleted.")
