"""endorank watch."""

from typer import Typer

app = Typer()
