"""endorank pacs, and endorank inspect."""

from typer import Typer

app = Typer()
