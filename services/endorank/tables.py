"""CSV as spreadsheets save it, and as they can safely open it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from endorank.errors import InvalidInput, NotFound

Row = TypeVar("Row")

MAX_TITLE_LINES = 20
_SYNONYMS = {
    "path": ["file_path", "filepath", "image_path", "file", "file_name", "filename", "image"],
    "grade": ["mayo", "mayo_score", "mes"],
    "patient_id": ["patientid", "patient"],
}
_FORMULA = re.compile(r"'*\s*[=+\-@]|[\t\r]")


def read_table(file: Path, required: Sequence[str], parse: Callable[[dict[str, str]], Row]) -> list[Row]:
    """Parse each row's non-empty cells, by lower-case column name. Lists all bad rows in one error."""
    rows, problems = [], []
    for line, header, cells in _records(file, required):
        named = {name: _unescaped(cell) for name, cell in zip(header, cells, strict=False) if cell}
        try:
            if any(cells[len(header) :]):
                raise InvalidInput("it has more cells than the header; put a cell with a comma in quotes")
            if absent := [name for name in required if name not in named]:
                raise InvalidInput(f"{absent[0]} is empty")
            rows.append(parse(named))
        except InvalidInput as error:
            problems.append(f"line {line}: {error}")
    refuse(file, problems)
    if not rows:
        raise InvalidInput(f"{file} has a header but no rows")
    return rows


def refuse(source: Path, problems: Sequence[str]) -> None:
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InvalidInput("\n  ".join([f"{source} has {count}:", *problems]))


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which reading removes."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row
        )
    return out.getvalue()


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _text(file: Path) -> str:
    try:
        if "\0" not in (text := file.read_text("utf-8-sig")):
            return text
    except OSError as error:
        raise NotFound(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:  # a guess at the code page could garble a patient's id
        pass
    raise InvalidInput(f"{file} is a workbook, or text in another encoding; save it as CSV UTF-8")


def _records(file: Path, required: Sequence[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    lines = io.StringIO(_text(file), newline=None).readlines()
    start, delimiter, header = _find_header(file, lines, required)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cells) and not (cells[0].lower() == header[0] and _column_names(cells) == header):
                yield start + reader.line_num, header, cells
    except csv.Error as error:
        raise InvalidInput(f"{file}, line {start + reader.line_num}: {error}; check its quotes") from None


def _find_header(file: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header is the first line that names the required columns; it also shows the delimiter."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
        for delimiter in sorted(",;\t|", key=line.count, reverse=True):
            header = _column_names(
                next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            )
            if set(required) <= set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise InvalidInput(f"{file} has two columns named {repeated[0]}")
                return number, delimiter, header
    raise InvalidInput(f"{file} needs a header row with a column named {' and one named '.join(required)}")


def _column_names(cells: list[str]) -> list[str]:
    """The first synonym stands in for a column that is absent."""
    names = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
    for ours, synonyms in _SYNONYMS.items():
        if found := next((name for name in (ours, *synonyms) if name in names), None):
            names[names.index(found)] = ours
    return names
