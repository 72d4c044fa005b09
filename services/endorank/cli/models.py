"""endorank models."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from endorank.cli.console import say, table
from endorank.cli.options import Json, Server, connect

app = Typer(name="models", help="List, calibrate, promote and roll back models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: Json = False, server: Server = None) -> None:
    """The registry, newest first."""
    models = connect(server).models()
    if as_json:
        print(f"[{', '.join(model.model_dump_json() for model in models)}]")
        return
    table(
        [
            "model",
            "made",
            "served",
            "pairs",
            "test accuracy",
            "test pairs",
            "grades",
            "saw a deleted patient",
        ],
        (
            [
                m.model_id,
                f"{m.created_at:%Y-%m-%d %H:%M}",
                m.served,
                m.training_pairs,
                m.test_accuracy,
                m.test_pairs,
                " ".join(map(str, m.grade_levels)),
                m.saw_deleted_patient,
            ]
            for m in models
        ),
    )


@app.command()
def add(folder: Path) -> None:
    """Put a model folder in the registry, unpromoted. Works on the storage, so run it beside the service."""
    from endorank.campaign.promotions import enter
    from endorank.ranker.model import Model, ModelStore
    from endorank.settings import Settings
    from endorank.store.database import Database
    from endorank.store.objects import open_objects

    model_id = ModelStore(open_objects(settings := Settings())).put(Model.read(folder))
    enter(Database(settings), model_id)
    say(model_id)


@app.command()
def calibrate(model_id: str, server: Server = None) -> None:
    """Fit a model to the validation grades given so far. The result has a new id."""
    model = connect(server).calibrate(model_id)
    say(f"Model {model.model_id} is calibrated to grades {', '.join(map(str, model.grade_levels))}.")


@app.command()
def promote(
    model_id: str,
    force: Annotated[
        bool, Option("--force", help="Even if it is significantly worse on the test pairs.")
    ] = False,
    server: Server = None,
) -> None:
    """Serve this model to new studies."""
    say(f"Serving model {connect(server).promote(model_id, force=force).model_id}.")


@app.command()
def rollback(server: Server = None) -> None:
    """Serve the model from before the last promotion."""
    say(f"Serving model {connect(server).roll_back().model_id}.")
