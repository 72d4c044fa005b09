"""Results go to standard output, and everything else to standard error. Users' text is never markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from rich.progress import Progress


def note(text: str) -> None:
    """Print a remark to standard error."""
    print(_harmless(text), file=sys.stderr, flush=True)


def say(text: str) -> None:
    """Print a result to standard output."""
    print(_harmless(text), flush=True)


def fail(text: str) -> NoReturn:
    note(f"error: {text}")
    raise SystemExit(1)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows in aligned columns."""
    lines = [list(header)]
    lines += [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    say("\n".join(padded))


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
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return str(value)


def _harmless(text: str) -> str:
    """Text with what cannot be printed spelt out. A file's name can hold terminal escapes, or raw bytes."""

    def spelt_out(char: str) -> str:
        return char.encode("unicode_escape").decode()

    return "".join(char if char.isprintable() or char == "\n" else spelt_out(char) for char in text)
