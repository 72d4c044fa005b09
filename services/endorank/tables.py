"""Read tables as spreadsheets save them, as text or as a workbook, and write CSV that they can safely open."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import webencodings  # type: ignore[import-untyped]
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from endorank.errors import InvalidInput, NotFound

Row = TypeVar("Row")

MAX_TITLE_LINES = 20
WORKBOOK_SUFFIXES = {".xls", ".xlsm", ".xlsx"}
TABLE_SUFFIXES = {".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES}

_DELIMITERS = ",;\t|"
_MAX_HEADER_CHARACTERS = 10_000  # well under the csv module's limit on a cell
_LEAST_ROUNDED_NUMBER = 1e15  # a workbook keeps 15 digits
_SYNONYMS = {
    "path": ["file_path", "filepath", "image_path", "file", "file_name", "filename", "image"],
    "grade": ["mayo", "mayo_score", "mes"],
    "patient_id": ["patientid", "patient"],
}
# What people, Excel, pandas, R and databases write for an empty cell.
_NO_VALUE = {"n/a", "N/A", "N/a", "#N/A", "NaN", "nan", "NA", "<NA>", "NULL", "null"}
_COLUMNS_OF_PEOPLE = {"patient_id", "rater"}  # where NA can be initials
_FORMULA = re.compile(r"'*\s*[=+\-@]|[\t\r]")


class _Record(NamedTuple):
    """One row of a file, as text."""

    place: str  # for an error: "line 3", or "row 3" in a workbook
    cells: list[str]


class _Table(NamedTuple):
    """The column names, and the records below them."""

    header: list[str]
    records: Iterable[_Record]


def read_table(
    file: Path,
    required: Sequence[str],
    parse: Callable[[dict[str, str]], Row],
    may_be_empty: Sequence[str] = (),
) -> list[Row]:
    """Parse each row of a CSV or workbook, and list all bad rows in one error.

    `parse` is given the cells that have a value, by column name in lower case with underscores.
    The `required` columns must exist, and have a value in every row unless they `may_be_empty`.
    """
    table = _required_table(file, required)
    filled = [name for name in required if name not in may_be_empty]
    rows = []
    problems = []
    for place, cells in table.records:
        if not any(cells) or _repeats_header(cells, table.header):
            continue
        try:
            rows.append(parse(_by_column(cells, table.header, filled)))
        except InvalidInput as error:
            problems.append(f"{place}: {error}")
    refuse(file, problems)
    if not rows:
        raise InvalidInput(f"{file} has a header but no rows")
    return rows


def column_names(file: Path, required: Sequence[str]) -> list[str]:
    """The names of all a table's columns, in their order, as `read_table` spells them."""
    return [name for name in _required_table(file, required).header if name]


def has_columns(file: Path, names: Sequence[str]) -> bool:
    """Whether a CSV or workbook has a header row with all these columns."""
    return _find_table(file, names) is not None


def refuse(source: Path, problems: Sequence[str]) -> None:
    """Raise one error that lists a file's or folder's problems, if it has any."""
    if problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InvalidInput("\n  ".join([f"{source} has {count}:", *problems]))


def table_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table as CSV."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_escaped, header))
    for row in rows:
        writer.writerow(map(_escaped, row))
    return out.getvalue()


def _escaped(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell):
        return f"'{cell}"
    return cell


def _unescaped(cell: str) -> str:
    """Undo `_escaped`."""
    text = cell.removeprefix("'")
    return text if _FORMULA.match(text) else cell


def _by_column(cells: list[str], header: list[str], required: Sequence[str]) -> dict[str, str]:
    """A row's cells that have a value, by column name."""
    if any(cells[len(header) :]):
        raise InvalidInput("it has more cells than the header; put a cell with a comma in quotes")
    named = {
        name: _unescaped(cell) for name, cell in zip(header, cells, strict=False) if _has_value(name, cell)
    }
    for name in required:
        if name not in named:
            raise InvalidInput(f"{name} is empty")
    return named


def _has_value(column: str, cell: str) -> bool:
    if cell == "NA" and column in _COLUMNS_OF_PEOPLE:
        return True
    return cell != "" and cell not in _NO_VALUE


def _repeats_header(cells: list[str], header: list[str]) -> bool:
    """Whether a row is the header again, as it is where two files were joined."""
    return _column_names(cells) == header


def _column_names(cells: list[str]) -> list[str]:
    """A row read as a header. The first synonym that is there stands in for a column that is not."""
    names = [re.sub(r"[\s_-]+", "_", cell.strip().lower()) for cell in cells]
    for ours, synonyms in _SYNONYMS.items():
        present = [name for name in (ours, *synonyms) if name in names]
        if present:
            names[names.index(present[0])] = ours
    return names


def _required_table(file: Path, required: Sequence[str]) -> _Table:
    table = _find_table(file, required)
    if table is None:
        columns = " and one named ".join(required)
        raise InvalidInput(f"{file} needs a header row with a column named {columns}")
    return table


def _find_table(file: Path, required: Sequence[str]) -> _Table | None:
    """The table under the first row that names the required columns; a title may come before that."""
    try:
        data = file.read_bytes()
    except OSError as error:
        raise NotFound(f"cannot read {file}: {error.strerror}") from None

    if file.suffix.lower() in WORKBOOK_SUFFIXES:
        table = _table_in_workbook(file, data, required)
    else:
        table = _table_in_text(file, data, required)
    if table is None:
        return None

    for name in table.header:
        if name and table.header.count(name) > 1:
            raise InvalidInput(f"{file} has two columns named {name}")
    return table


def _table_in_text(file: Path, data: bytes, required: Sequence[str]) -> _Table | None:
    """The table in delimited text. The delimiter is the one that divides a line into the required columns."""
    lines = io.StringIO(_decode(file, data), newline=None).readlines()
    for number, line in enumerate(lines[:MAX_TITLE_LINES], start=1):
        commonest_first = sorted(_DELIMITERS, key=line.count, reverse=True)
        for delimiter in commonest_first:
            reader = csv.reader([line[:_MAX_HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True)
            header = _column_names(next(reader, []))
            if set(required) <= set(header):
                return _Table(header, _text_records(file, lines, number, delimiter))
    return None


def _decode(file: Path, data: bytes) -> str:
    """Decode UTF-8, or UTF-16 with a byte-order mark. A guess at a code page could garble a patient's id."""
    unreadable = InvalidInput(
        f"{file} is not Unicode text or an Excel workbook; save it as .xlsx or CSV UTF-8"
    )
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError:
        raise unreadable from None
    if "\0" in text:
        raise unreadable
    return text


def _text_records(file: Path, lines: list[str], header_line: int, delimiter: str) -> Iterator[_Record]:
    """The records after the header, whose line is counted from 1."""
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield _Record(f"line {header_line + reader.line_num}", [cell.strip() for cell in cells])
    except csv.Error as error:
        line = header_line + reader.line_num
        raise InvalidInput(f"{file}, line {line}: {error}; check its quotes") from None


def _table_in_workbook(file: Path, data: bytes, required: Sequence[str]) -> _Table | None:
    """The table on the one visible sheet that has the required columns."""
    tables = {}
    for sheet in _visible_sheets(file, data):
        table = _table_on_sheet(sheet, required)
        if table is not None:
            tables[sheet.name] = table
    if len(tables) > 1:
        names = " and ".join(map(repr, tables))
        raise InvalidInput(f"{file} has such a table on the sheets {names}; join them, or hide all but one")
    return next(iter(tables.values()), None)


def _visible_sheets(file: Path, data: bytes) -> list[CalamineSheet]:
    try:
        workbook = load_workbook(io.BytesIO(data))
        return [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise InvalidInput(
            f"{file} cannot be read as a workbook ({error}); save it again as .xlsx, with no password"
        ) from None


def _table_on_sheet(sheet: CalamineSheet, required: Sequence[str]) -> _Table | None:
    rows = _sheet_rows(sheet)
    records = (_Record(f"row {number}", cells) for number, cells in enumerate(rows, start=1))
    for record in islice(records, MAX_TITLE_LINES):
        header = _column_names(record.cells)
        if set(required) <= set(header):
            return _Table(header, records)  # those that this loop has not taken
    return None


def _sheet_rows(sheet: CalamineSheet) -> list[list[str]]:
    """A sheet's cells as text. A cell merged down several rows, as a patient's often is, holds for each."""
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[_cell_text(value) for value in row] for row in values]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    return rows


def _cell_text(value: object) -> str:
    """A workbook's cell as text: patient 7 is "7", not "7.0", and a date is in ISO 8601."""
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, float) and value >= _LEAST_ROUNDED_NUMBER:
        return f"{value:E}"  # as in a CSV, so that it is not taken for an exact id
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()
