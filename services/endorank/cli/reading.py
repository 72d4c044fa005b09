"""What `score` says while it reads an examination's files."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from endorank.cli.console import note

if TYPE_CHECKING:
    from endorank.ingest.scoring import Progress


def shown_progress(on_frame: Callable[[], object]) -> "Progress":
    """A progress that names each picture that is skipped or cannot be read."""
    from endorank.ingest.scoring import Progress

    return Progress(on_frame, note_skipped, _note_error)


def note_skipped(what: object, why: str) -> None:
    note(f"skipped {what}: {why}")


def _note_error(what: object, why: str) -> None:
    note(f"error: {what}: {why}")
