"""endorank models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from endorank.cli.console import fail, note, say, table
from endorank.cli.options import Json, Server, connect

if TYPE_CHECKING:
    from endorank.ranker.model import ModelStore
    from endorank.registry.messages import ModelInfo

app = Typer(name="models", help="List, calibrate, promote and roll back models.", no_args_is_help=True)


@app.command("list")
def list_models(as_json: Json = False, server: Server = None) -> None:
    """The registry, newest first."""
    models = connect(server).models()
    if as_json:
        print(f"[{', '.join(model.model_dump_json() for model in models)}]")
        return
    header = [
        "model",
        "made",
        "served",
        "pairs",
        "test accuracy",
        "test pairs",
        "grades",
        "saw a deleted patient",
    ]
    rows = (
        [
            model.model_id,
            f"{model.created_at:%Y-%m-%d %H:%M}",
            model.served,
            model.training_pairs,
            model.test_accuracy,
            model.test_pairs,
            ", ".join(model.grade_names),
            model.saw_deleted_patient,
        ]
        for model in models
    )
    table(header, rows)


@app.command()
def add(model: Annotated[str, Argument(help="A folder, or hf://OWNER/NAME.")]) -> None:
    """Put a model in the registry, unpromoted. Works on the storage, so run it beside the service."""
    from endorank.ranker.hub import read_model
    from endorank.registry.lineage import register
    from endorank.settings import Settings
    from endorank.store.database import Database

    model_id = _store().put(read_model(model))
    register(Database(Settings()), model_id)
    say(model_id)


@app.command()
def export(model_id: str, folder: Annotated[Path, Argument(file_okay=False)]) -> None:
    """Write a model's folder, for `score --model` or another site. Run it beside the service too."""
    from endorank.ranker.model import CARD_FILE

    if (folder / CARD_FILE).exists():
        fail(f"{folder} holds a model already; choose another folder")
    _store().get(model_id).write(folder)
    say(f"Wrote model {model_id} to {folder}")


@app.command()
def calibrate(model_id: str, server: Server = None) -> None:
    """Fit a model to the validation grades given so far. The result has a new id."""
    from endorank.ranker.provenance import Provenance

    model = connect(server).calibrate(model_id)
    say(f"Model {model.model_id} is calibrated to grades {', '.join(map(str, model.grade_levels))}.")
    if record := Provenance.read(model.provenance).recalibration:
        say(f"It used {record.grades_used} of the {record.grades_given} grades that were given.")
        if record.grades_used < record.grades_given:
            note(
                "Only the grades of validation patients count here, since the others train and test. "
                "For a model from another site, `endorank calibrate MODEL DATA --out NEW` uses them all."
            )
    _warn_of_missing_levels(model)


@app.command()
def promote(
    model_id: str,
    force: Annotated[
        bool, Option("--force", help="Even if it is significantly worse on the test pairs.")
    ] = False,
    server: Server = None,
) -> None:
    """Serve this model to new studies."""
    model = connect(server).promote(model_id, force=force)
    say(f"Serving model {model.model_id}.")
    _warn_of_missing_levels(model)
    if not model.grade_levels:
        note(
            "It is not calibrated, so curves will show no grades. Once raters have graded frames, "
            f"run `endorank models calibrate {model.model_id}` and promote the result."
        )


@app.command()
def rollback(server: Server = None) -> None:
    """Serve the model from before the last promotion."""
    model = connect(server).roll_back()
    say(f"Serving model {model.model_id}.")
    _warn_of_missing_levels(model)


def _warn_of_missing_levels(model: "ModelInfo") -> None:
    if model.grade_warning:
        note(f"warning: {model.grade_warning}")


def _store() -> "ModelStore":
    from endorank.ranker.model import ModelStore
    from endorank.settings import Settings
    from endorank.store.objects import open_objects

    return ModelStore(open_objects(Settings()))
