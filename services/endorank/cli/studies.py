"""endorank studies."""

from itertools import islice
from typing import Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import say, table
from endorank.cli.curves import Out, show_curve
from endorank.cli.options import Json, Server, connect

app = Typer(name="studies", help="List, show, compare and delete stored studies.", no_args_is_help=True)

ModelId = Annotated[str | None, Option(metavar="ID", help="Score the stored frames again with this model.")]


@app.command("list")
def list_studies(
    search: Annotated[str, Argument(help="Part of a study id or patient id.")] = "",
    limit: Annotated[int, Option(min=1)] = 50,
    server: Server = None,
) -> None:
    """The newest studies."""
    newest = islice(connect(server).studies(search), limit)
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


@app.command()
def delete(study_id: str, server: Server = None) -> None:
    """Remove a study, and its frames unless another study or the pool has them."""
    connect(server).delete_study(study_id)
    say("Deleted.")
