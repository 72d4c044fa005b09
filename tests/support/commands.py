"""A command in this process, which spares a test the import of torch."""

from typer.testing import CliRunner

from endorank.cli import app


def run_here(*arguments, status=0):
    """The command's result. An error that `main` would print as one line is raised."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
