"""endorank evaluate, and endorank calibrate."""

from typer import Typer

app = Typer()
