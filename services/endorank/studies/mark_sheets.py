"""Read marks from a CSV file or a workbook, with a row for each mark."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from endorank.errors import InvalidInput
from endorank.studies.messages import Mark, MarkKind
from endorank.studies.wording import mark_in_words
from endorank.tables import read_table, refuse
from endorank.values import canonical_id, explain

_START_COLUMNS = ("start", "start_seconds", "from")
_END_COLUMNS = ("end", "end_seconds", "to")
_TIME = re.compile(r"(\d{1,6}(?::[0-5]\d){0,2})(?:[.,](\d+))?", re.ASCII)  # 65.5, 1:05.5 or 0:01:05.5
_WHOLE_MINUTES = re.compile(r"\d+:\d\d:00")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d?,\d{3}")
_SEGMENT_SPELLINGS = {"cecum": "caecum", "terminal ileum": "ileum"}


class Named(NamedTuple):
    """The examination that a row is about, as far as the row says."""

    study_id: str | None
    path: str | None


class _Row(NamedTuple):
    named: Named
    mark: Mark
    times: list[str]  # as they are written


def read_marks(file: Path, study_id: str | None = None) -> list[Mark]:
    """The marks of one examination. With a `study_id`, rows that name another study are passed over."""
    groups = _read(file)
    if study_id is not None and any(named.study_id for named in groups):
        wanted = canonical_id(study_id)
        if not all(named.study_id for named in groups):
            raise InvalidInput(f"{file} has a study_id in some rows, but not in all")
        groups = {named: marks for named, marks in groups.items() if named.study_id == wanted}
        if not groups:
            raise InvalidInput(f"{file} has no row with the study_id {wanted}")
    if len(groups) > 1:
        raise InvalidInput(f"{file} has the marks of {len(groups)} examinations, and only one is wanted")
    return next(iter(groups.values()))


def read_marks_by_examination(file: Path) -> dict[Named, list[Mark]]:
    """The marks of a cohort, in which each row names its examination by `study_id` or by `path`."""
    groups = _read(file)
    if unnamed := groups.get(Named(None, None)):
        refuse(file, [f'"{mark_in_words(mark)}" needs a study_id or a path' for mark in unnamed])
    return groups


def _read(file: Path) -> dict[Named, list[Mark]]:
    rows = read_table(file, ["kind"], _parse)
    _check_minutes_are_not_hours(file, [time for row in rows for time in row.times])
    groups = defaultdict(list)
    for row in rows:
        groups[row.named].append(row.mark)
    refuse(file, [problem for marks in groups.values() for problem in _contradictions(marks)])
    return {named: list(dict.fromkeys(marks)) for named, marks in groups.items()}


def _parse(cells: dict[str, str]) -> _Row:
    start = next(filter(None, map(cells.get, _START_COLUMNS)), None)
    end = next(filter(None, map(cells.get, _END_COLUMNS)), None)
    fields = {
        "kind": cells["kind"],
        "start_seconds": start and _seconds(start),
        "end_seconds": end and _seconds(end),
        "first_index": cells.get("first_index"),
        "last_index": cells.get("last_index"),
        "segment": _segment(cells["segment"]) if "segment" in cells else None,
        "reason": " ".join(cells.get("reason", "").split()) or None,
    }
    try:
        mark = Mark.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(explain(error).removeprefix("Mark: ")) from None
    named = Named(canonical_id(cells.get("study_id", "")) or None, cells.get("path"))
    return _Row(named, mark, list(filter(None, [start, end])))


def _seconds(text: str) -> float:
    time = _TIME.fullmatch(text)
    if not time:
        raise InvalidInput(
            f"the time {text!r} is neither seconds, such as 65.5, nor like 1:05.5 or 0:01:05.5"
        )
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InvalidInput(
            f"the comma in the time {text!r} may part thousands or decimals; drop it, or use a point"
        )
    whole = 0
    for part in time[1].split(":"):
        whole = 60 * whole + int(part)
    return float(f"{whole}.{time[2] or 0}")


def _segment(text: str) -> str:
    name = " ".join(text.lower().split()).removesuffix(" colon")
    return _SEGMENT_SPELLINGS.get(name, name)


def _check_minutes_are_not_hours(file: Path, times: list[str]) -> None:
    """A spreadsheet takes 0:10 for ten minutes, and saves 00:10:00. Then no time has any seconds."""
    long_times = [time for time in times if time.count(":") == 2 and _seconds(time) > 0]
    if long_times and all(map(_WHOLE_MINUTES.fullmatch, long_times)):
        raise InvalidInput(
            f"{file} has times such as {long_times[0]}, which is what a spreadsheet makes of minutes and seconds; "
            "write them as seconds"
        )


def _contradictions(marks: list[Mark]) -> Iterator[str]:
    """What one examination's rows cannot all mean. In a sheet, that is a slip and no correction."""
    marks = list(dict.fromkeys(marks))
    withdrawals = [mark for mark in marks if mark.kind is MarkKind.WITHDRAWAL]
    for first, second in pairwise(withdrawals):
        yield f'"{mark_in_words(first)}" contradicts "{mark_in_words(second)}"'
    for by_time in (True, False):
        segments = [mark for mark in marks if mark.segment and (mark.start_seconds is not None) == by_time]
        furthest = None  # of the marks so far, the one that ends last
        for mark in sorted(segments, key=_span):
            if furthest and furthest.segment is not mark.segment and _span(mark)[0] < _span(furthest)[1]:
                yield f'"{mark_in_words(furthest)}" overlaps "{mark_in_words(mark)}"'
            if furthest is None or _span(mark)[1] > _span(furthest)[1]:
                furthest = mark


def _span(mark: Mark) -> tuple[float, float]:
    """A segment's start, and the first place after it."""
    if mark.start_seconds is None:
        return mark.first_index or 0, (mark.last_index or 0) + 1
    return mark.start_seconds, mark.end_seconds or 0
