"""Results go to standard output, and everything else to standard error. Users' text is never markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from rich.progress import Progress


def note(text: str) -> None:
    print(_harmless(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    print(_harmless(text), flush=True)


def fail(text: str) -> NoReturn:
    note(f"error: {text}")
    raise SystemExit(1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=2)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _harmless(text: str) -> str:
    """A file's name can hold terminal escapes, or bytes that are not text."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)
