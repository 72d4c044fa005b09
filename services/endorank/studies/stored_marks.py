"""A stored study's marks. They are only ever added to: taking one back is a row that names it."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.errors import NotFound
from endorank.store.schema import studies, study_marks
from endorank.studies.marks import check_number_of_marks
from endorank.studies.messages import Mark

_OF_THE_SERVICE = {"number", "author", "created_at"}


def read_marks_in_force(sql: sa.Connection, study: int) -> list[Mark]:
    """The marks that have not been taken back, oldest first. `study` is the study's number."""
    undone = sa.select(study_marks.c.undoes).filter_by(study=study).where(study_marks.c.undoes.is_not(None))
    query = (
        sa.select(*(study_marks.c[name] for name in Mark.model_fields))
        .filter_by(study=study, undoes=None)
        .where(study_marks.c.number.not_in(undone))
        .order_by(study_marks.c.number)
    )
    return [Mark(**row) for row in sql.execute(query).mappings()]


def append_marks(
    sql: sa.Connection, study: int, by: str, marks: Sequence[Mark], undo: Collection[int], replace: bool
) -> None:
    """Take back the marks with the numbers in `undo`, and add new ones. The study must be locked.

    With `replace`, the author's earlier marks are taken back too. Asking twice changes nothing more.
    """
    _check_are_marks(sql, study, undo)
    in_force = read_marks_in_force(sql, study)
    new = list(dict.fromkeys(map(_content, marks)))
    leaving = [mark for mark in in_force if mark.number in undo]
    staying = [mark for mark in in_force if mark.number not in undo]
    own = [mark for mark in staying if mark.author == by]
    already_there = own if replace else staying[max(len(staying) - len(new), 0) :]
    if list(map(_content, already_there)) == new:
        new = []
    else:
        repeated = set(new)  # these move to the end, where they outrank the rest
        leaving += [mark for mark in staying if _content(mark) in repeated or (replace and mark.author == by)]
    check_number_of_marks(len(in_force) - len(leaving) + len(new))

    number = sql.scalar(sa.select(studies.c.last_mark).filter_by(id=study)) or 0
    for mark in leaving:
        number += 1
        sql.execute(
            study_marks.insert(), {"study": study, "number": number, "author": by, "undoes": mark.number}
        )
        record(sql, by, "undid mark", f"mark {mark.number}", study=study)
    for mark in new:
        number += 1
        content = mark.model_dump(exclude=_OF_THE_SERVICE)
        sql.execute(study_marks.insert(), content | {"study": study, "number": number, "author": by})
        # The log is for good, so it does not get the reason, which may name someone.
        record(sql, by, "marked study", f"mark {number}, {mark.kind}", study=study)
    if leaving or new:
        sql.execute(studies.update().filter_by(id=study).values(last_mark=number, summary_version=None))


def _content(mark: Mark) -> Mark:
    return mark.model_copy(update=dict.fromkeys(_OF_THE_SERVICE))


def _check_are_marks(sql: sa.Connection, study: int, numbers: Collection[int]) -> None:
    known = sql.scalars(sa.select(study_marks.c.number).filter_by(study=study, undoes=None))
    if unknown := set(numbers).difference(known):
        raise NotFound(f"the study has no mark {min(unknown)}")
