"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import gc
import os
from typing import Annotated

import typer

from endorank import __version__
from endorank.cli import (
    admin,
    answers,
    campaign,
    demo,
    doctor,
    evaluate,
    experiments,
    models,
    pacs,
    pool,
    score,
    serve,
    studies,
    train,
    watch,
)
from endorank.cli.console import fail, say
from endorank.errors import EndorankError

app = typer.Typer(
    help="Learn a severity score from pairwise comparisons, and serve it. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (
    demo,
    train,
    evaluate,
    score,
    watch,
    serve,
    studies,
    pool,
    campaign,
    answers,
    models,
    experiments,
    pacs,
    admin,
    doctor,
):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"endorank {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command, and turn each failure that a user can mend into one line."""
    gc.set_threshold(100_000)  # or importing torch sets the collector off hundreds of times
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # sharing one small picture among cores wastes them
    try:
        app()
    except (EndorankError, OSError) as error:
        fail(str(error))
    except ModuleNotFoundError as error:
        fail(
            f"this command needs the package {error.name}, which comes with the full endorank and not with "
            "endorank-client: run `pip uninstall endorank-client`, and then `pip install .` in a clone"
        )
    except ValueError as error:
        from pydantic import ValidationError
        from pydantic_settings import SettingsError

        from endorank.values import explain

        if isinstance(error, ValidationError):
            fail(explain(error))
        if isinstance(error, SettingsError):
            fail(f"{error}; it must be JSON")
        raise
