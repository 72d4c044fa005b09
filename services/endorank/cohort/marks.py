"""Which examination each row of a cohort's sheet of marks is about."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from endorank.cohort.visit import Visit
from endorank.studies.mark_sheets import Named, read_marks_by_examination
from endorank.tables import refuse
from endorank.values import canonical_id


def with_marks_from(file: Path, visits: Sequence[Visit]) -> list[Visit]:
    """The visits, each with its marks. A mark that fits none is an error, or a biopsy would count as disease."""
    rows_by_name: dict[str | PureWindowsPath, list[int]] = {}
    for row, visit in enumerate(visits):
        for name in _names(Named(visit.study_id, visit.path)):
            rows_by_name.setdefault(name, []).append(row)

    marked = list(visits)
    problems = []
    for named, marks in read_marks_by_examination(file).items():
        its_name = " with the path ".join(filter(None, named))
        rows = set.intersection(*(set(rows_by_name.get(name, ())) for name in _names(named)))
        if len(rows) != 1:
            problems.append(f"{its_name} is not the study_id or the path of one row of the manifest")
            continue
        row = rows.pop()
        if marked[row].marks:  # the two groups were not checked against each other
            problems.append(f"other rows name {its_name} in another way; name it alike in all")
        marked[row] = replace(marked[row], marks=tuple(marks))
    refuse(file, problems)
    return marked


def _names(named: Named) -> list[str | PureWindowsPath]:
    """The id and the path, as far as they are given. Such a path is the same with either kind of slash."""
    path = named.path and PureWindowsPath(canonical_id(named.path))
    return [name for name in (named.study_id, path) if name]
