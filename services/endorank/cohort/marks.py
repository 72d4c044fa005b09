"""Which examination each row of a cohort's sheet of marks is about."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from endorank.cohort.visit import Visit
from endorank.errors import InvalidInput
from endorank.studies.mark_sheets import Named, read_marks, read_marks_by_examination
from endorank.studies.messages import Mark
from endorank.tables import read_table, refuse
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


def marks_of_one(file: Path, given: Sequence[Path], study_id: str | None = None) -> list[Mark]:
    """The marks of the one examination in these files or folders, from its own sheet or from a cohort's.

    Rows that name another examination are passed over, and a sheet with no others is an error.
    """
    rows = read_table(file, ["kind"], lambda cells: cells)
    has_paths = any("path" in cells for cells in rows)
    is_found_by_id = study_id is not None and all("study_id" in cells for cells in rows)
    if is_found_by_id or not has_paths:
        return read_marks(file, study_id)

    by_examination = read_marks_by_examination(file)
    names = [named for named in by_examination if named.path and _ends_one_of(named.path, given)]
    if len(names) != 1:
        raise InvalidInput(
            f"{file} names examinations by path, and {len(names) or 'none'} of those "
            f"would be {', '.join(map(str, given))}"
        )
    return by_examination[names[0]]


def _ends_one_of(cell: str, paths: Sequence[Path]) -> bool:
    """Whether a sheet's path is the end of one of these. It starts from a manifest's folder, which is unknown."""
    end = PureWindowsPath(canonical_id(cell))
    wholes = (PureWindowsPath(canonical_id(str(path.absolute()))) for path in paths)
    return any(PureWindowsPath(*whole.parts[-len(end.parts) :]) == end for whole in wholes)


def _names(named: Named) -> list[str | PureWindowsPath]:
    """The id and the path, as far as they are given. Such a path is the same with either kind of slash."""
    path = named.path and PureWindowsPath(canonical_id(named.path))
    return [name for name in (named.study_id, path) if name]
