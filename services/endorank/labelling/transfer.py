"""Answers that leave for a file, or come from one."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.batches import batched
from endorank.errors import InvalidInput, NotReady
from endorank.labelling.answers import IN_FORCE, Rows
from endorank.labelling.in_force import refresh
from endorank.labelling.messages import UNNAMED_RATER, Answer, AnswerRecord, AnswersImported, Kind
from endorank.store.database import Database, Lock
from endorank.store.schema import answers, now, patients, pool, questions

MIN_COPIED = 3  # fewer equal answers are chance
MAX_PROBLEMS_SHOWN = 30  # a gRPC status has room for a few kilobytes


def export_answers(database: Database, kind: Kind, by: str) -> list[AnswerRecord]:
    with database.write() as sql:
        record(sql, by, "exported answers", kind)
    with database.read() as sql:
        rows = sql.execute(IN_FORCE.where(questions.c.kind == kind)).all()
    return [_as_record(row) for row in rows]


def import_answers(
    database: Database,
    records: Sequence[AnswerRecord],
    top_grade: int | None,
    by: str,
    source: str | None = None,
    *,
    force: bool = False,
) -> AnswersImported:
    """Make these the answers in force of one `source`, which is the digest of a file's name.

    Each record counts. Those that the source gave before stay, and any others that it gave are taken back.
    Importing frames thins them, so answers about frames outside the pool are counted, not refused.
    """
    _check(records, top_grade)
    with database.write(Lock.LABELLING) as sql:
        split_of = _splits(sql, {key for one in records for key in _frames(one)})
        pooled = [one for one in records if all(key in split_of for key in _frames(one))]
        if not pooled:
            raise InvalidInput("none of the answers is about frames of the pool; import the frames first")
        in_force = sql.execute(IN_FORCE).all()
        earlier = [row for row in in_force if source and row.source == source]
        unmatched, dropped = _match(pooled, earlier)
        new = _not_yet_there(unmatched, in_force, source)
        if source and not force:
            elsewhere = [row for row in in_force if row.source != source]
            _check_is_a_correction(pooled, earlier)
            _check_corrects_nothing_else(new, elsewhere)
            if not earlier:
                _check_is_no_copy(new, elsewhere)
        if dropped:
            undos = [{"question": row.question, "rater": row.rater, "undoes": row.id} for row in dropped]
            sql.execute(answers.insert(), undos)
            record(sql, by, "took back imported answers", len(dropped))
        if new:
            _append(sql, new, split_of, source)
            record(sql, by, "imported answers", len(new))
        gained = {key for one in new for key in _frames(one)}
        lost = {key for row in dropped for key in _frames(row)}
        refresh(sql, gained | lost)
    return AnswersImported(added=len(new), not_in_pool=len(records) - len(pooled), taken_back=len(dropped))


def under_pooled_keys(
    database: Database, records: list[AnswerRecord], former_keys: Mapping[str, str]
) -> list[AnswerRecord]:
    """The records, with a frame's former key wherever the pool holds the frame under that one."""
    with database.read() as sql:
        pooled = _splits(sql, set(former_keys.values()))
    swaps = {key: former for key, former in former_keys.items() if former in pooled}
    if not swaps:
        return records

    def pooled_key(key: str | None) -> str | None:
        return swaps.get(key, key) if key else key

    return [one.changed(left=pooled_key(one.left), right=pooled_key(one.right)) for one in records]


def _check_is_a_correction(records: Sequence[AnswerRecord], earlier: Rows) -> None:
    """Object to records that lack most of the questions of those that they would replace.

    Another file can come to have an old one's name, as in a folder of downloads.
    """
    lacking = {_asked(row) for row in earlier} - {_asked(one) for one in records}
    lost = sum(_asked(row) in lacking for row in earlier)
    if 2 * lost > len(earlier):
        raise NotReady.unless_forced(
            f"a file of this name gave {lost} other answers before, which would be taken back; "
            "to keep both, rename this one"
        )


def _check_corrects_nothing_else(new: Sequence[AnswerRecord], elsewhere: Rows) -> None:
    """Object to what looks like a correction of an answer that this file cannot replace, so that both would count.

    That is an edited row of an exported file, or a row of a file that release 0.1.0 imported.
    """
    at_known_moments = {(_asked(row), row.answered_at) for row in elsewhere}
    of_unknown_files = {_asked(row) for row in elsewhere if row.source is None and row.rater == UNNAMED_RATER}
    clashes = sum(
        (_asked(one), one.answered_at) in at_known_moments or _asked(one) in of_unknown_files for one in new
    )
    if clashes:
        raise NotReady.unless_forced(
            f"{clashes} of these answers seem to correct ones that did not come from this file, and would count "
            "beside them, not instead"
        )


def _check_is_no_copy(new: Sequence[AnswerRecord], elsewhere: Rows) -> None:
    """Object to a new file that mostly repeats another, since it may be that file in another folder."""
    by_source = defaultdict(list)
    for row in elsewhere:
        by_source[row.source].append(row)
    for rows in by_source.values():
        repeated = len(new) - len(_match(new, rows)[0])
        if repeated >= MIN_COPIED and 2 * repeated > len(new):
            raise NotReady.unless_forced(
                f"{repeated} of these answers repeat those of one other file, and would count twice; "
                "if it is the same file, import it from where it was before"
            )


def _asked(about: AnswerRecord | sa.Row[Any]) -> tuple[frozenset[str], str]:
    """Who was asked about which frames."""
    return frozenset(_frames(about)), about.rater


def _not_yet_there(records: Sequence[AnswerRecord], in_force: Rows, source: str | None) -> list[AnswerRecord]:
    """The records that do not merely repeat an answer from elsewhere, as those of an exported file do.

    Two files may well agree, so another file's answer is the same one only if it was given at the same moment.
    """
    if source is None:
        records, _ = _match(records, in_force)
        return records
    of_no_file = [row for row in in_force if row.source is None]
    of_other_files = [row for row in in_force if row.source not in (None, source)]
    records, _ = _match(records, of_no_file)
    records, _ = _match(records, of_other_files, timed=True)
    return records


def _match(
    records: Sequence[AnswerRecord], rows: Rows, *, timed: bool = False
) -> tuple[list[AnswerRecord], Rows]:
    """Pair off records and stored rows that say the same. Returns what is left of each."""

    def identity(about: AnswerRecord | sa.Row[Any], answer: Answer | sa.Row[Any]) -> Hashable:
        when = about.answered_at if timed else None
        return about.left, about.right, about.rater, answer.verdict, answer.grade, answer.side, when

    twins = defaultdict(list)
    for row in rows:
        twins[identity(row, row)].append(row)
    unmatched = []
    for one in records:
        if same := twins[identity(one, one.answer)]:
            same.pop()
        else:
            unmatched.append(one)
    return unmatched, [row for left_over in twins.values() for row in left_over]


def _append(
    sql: sa.Connection, records: Sequence[AnswerRecord], split_of: dict[str, str], source: str | None
) -> None:
    """Store imported answers. One to a question that no round asked gets a closed question of its own."""
    columns = questions.c.left, questions.c.right, questions.c.id
    asked = {(left, right): id for left, right, id in sql.execute(sa.select(*columns))}
    unasked = {(one.left, one.right): one for one in records if (one.left, one.right) not in asked}
    if unasked:
        new = [_closed_question(one, split_of) for one in unasked.values()]
        made = sql.execute(questions.insert().returning(*columns), new)
        asked |= {(left, right): id for left, right, id in made}
    rows = [
        dict(
            one.answer,
            question=asked[one.left, one.right],
            rater=one.rater,
            answered_at=one.answered_at or now(),
            source=source,
        )
        for one in records
    ]
    sql.execute(answers.insert(), rows)


def _closed_question(one: AnswerRecord, split_of: dict[str, str]) -> dict[str, object]:
    splits = {split_of[key] for key in _frames(one)}
    split = splits.pop() if len(splits) == 1 else "mixed"
    return {"kind": one.kind, "left": one.left, "right": one.right, "split": split, "open": False}


def _splits(sql: sa.Connection, keys: set[str]) -> dict[str, str]:
    """The split of each of these frames that is in the pool."""
    query = sa.select(pool.c.key, patients.c.split).join(patients)
    split_of: dict[str, str] = {}
    for run in batched(keys, 1000):
        split_of.update(sql.execute(query.where(pool.c.key.in_(run))).all())
    return split_of


def _check(records: Sequence[AnswerRecord], top_grade: int | None) -> None:
    problems = []
    for number, one in enumerate(records, start=1):
        try:
            one.answer.check_fits(one.kind, top_grade)
            if one.left == one.right:
                raise InvalidInput("it compares a frame with itself")
        except InvalidInput as error:
            problems.append(f"answer {number}: {error}")
    if problems:
        heading = f"nothing was imported; {len(problems)} answers are wrong:"
        raise InvalidInput("\n  ".join([heading, *problems[:MAX_PROBLEMS_SHOWN]]))


def _frames(about: AnswerRecord | sa.Row[Any]) -> list[str]:
    return [about.left, about.right] if about.right else [about.left]


def _as_record(row: sa.Row[Any]) -> AnswerRecord:
    answer = Answer(
        verdict=row.verdict, grade=row.grade, side=row.side, reason=row.reason, seconds=row.seconds
    )
    return AnswerRecord(
        left=row.left,
        right=row.right,
        answer=answer,
        rater=row.rater,
        round=row.round,
        answered_at=row.answered_at,
    )
