"""The commands. Each imports what it needs when it runs, so that --help answers at once."""

import typer

from endorank.cli import (
    admin,
    answers,
    campaign,
    demo,
    doctor,
    experiments,
    models,
    pacs,
    pool,
    score,
    serve,
    studies,
    train,
)
from endorank.cli.console import fail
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
    score,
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


def main() -> None:
    try:
        app()
    except (EndorankError, OSError) as error:
        fail(str(error))
    except ValueError as error:
        from pydantic import ValidationError
        from pydantic_settings import SettingsError

        from endorank.values import explain

        if not isinstance(error, ValidationError | SettingsError):
            raise
        fail(explain(error) if isinstance(error, ValidationError) else f"{error}; it must be JSON")
