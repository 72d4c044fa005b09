"""Answers that leave for a file, or come from one."""

from collections.abc import Sequence

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.batches import batched
from endorank.errors import InvalidInput
from endorank.labelling.answers import IN_FORCE
from endorank.labelling.effects import refresh
from endorank.labelling.values import Answer, AnswerRecord, AnswersImported, Kind
from endorank.store.database import Database
from endorank.store.schema import answers, now, patients, pool, questions


def export_answers(database: Database, kind: Kind, by: str) -> list[AnswerRecord]:
    with database.write() as sql:
        record(sql, by, "exported answers", kind)
    with database.read() as sql:
        rows = sql.execute(IN_FORCE.where(questions.c.kind == kind)).mappings().all()
    return [
        AnswerRecord(
            **{name: row[name] for name in AnswerRecord.model_fields if name != "answer"},
            answer=Answer(**{name: row[name] for name in Answer.model_fields}),
        )
        for row in rows
    ]


def import_answers(
    database: Database, records: Sequence[AnswerRecord], top_grade: int | None, by: str
) -> AnswersImported:
    """An import thins frames, so answers about frames outside the pool are counted, not refused."""
    _check(records, top_grade)
    with database.write("labelling") as sql:
        split_of = _splits(sql, {key for one in records for key in (one.left, one.right) if key})
        pooled = [one for one in records if one.left in split_of and (one.right or one.left) in split_of]
        if not pooled:
            raise InvalidInput("none of the answers is about frames of the pool; import the frames first")
        if new := _unknown(sql, pooled):
            _append(sql, new, split_of)
            refresh(sql, split_of)
            record(sql, by, "imported answers", len(new))
    return AnswersImported(added=len(new), not_in_pool=len(records) - len(pooled))


def _unknown(sql: sa.Connection, records: Sequence[AnswerRecord]) -> list[AnswerRecord]:
    known = {(r.left, r.right, r.rater, r.verdict, r.grade, r.side) for r in sql.execute(IN_FORCE)}
    given = {(r.left, r.right, r.rater, r.answer.verdict, r.answer.grade, r.answer.side): r for r in records}
    return [one for identity, one in given.items() if identity not in known]


def _append(sql: sa.Connection, records: Sequence[AnswerRecord], split_of: dict[str, str]) -> None:
    """An answer to a question that no round asked gets a closed question of its own."""
    columns = questions.c.left, questions.c.right, questions.c.id
    asked = {(left, right): id for left, right, id in sql.execute(sa.select(*columns))}
    if unasked := {(one.left, one.right): one for one in records if (one.left, one.right) not in asked}:
        new = [_question(one, split_of) for one in unasked.values()]
        asked |= {
            (left, right): id for left, right, id in sql.execute(questions.insert().returning(*columns), new)
        }
    rows = [
        dict(
            one.answer,
            question=asked[one.left, one.right],
            rater=one.rater,
            answered_at=one.answered_at or now(),
        )
        for one in records
    ]
    sql.execute(answers.insert(), rows)


def _splits(sql: sa.Connection, keys: set[str]) -> dict[str, str]:
    query = sa.select(pool.c.key, patients.c.split).join(patients)
    return {
        key: split
        for run in batched(keys, 1000)
        for key, split in sql.execute(query.where(pool.c.key.in_(run)))
    }


def _check(records: Sequence[AnswerRecord], top_grade: int | None) -> None:
    problems = []
    for number, one in enumerate(records, start=1):
        try:
            one.answer.check_fits(one.kind, top_grade)
            if one.left == one.right:
                raise InvalidInput("it compares a frame with itself")
        except InvalidInput as error:
            problems.append(f"answer {number}: {error}")
    if problems:  # a gRPC status has room for a few kilobytes
        raise InvalidInput(
            "\n  ".join([f"nothing was imported; {len(problems)} answers are wrong:", *problems[:30]])
        )


def _question(one: AnswerRecord, split_of: dict[str, str]) -> dict[str, object]:
    split = split_of[one.left] if split_of[one.left] == split_of[one.right or one.left] else "mixed"
    return {"kind": one.kind, "left": one.left, "right": one.right, "split": split, "open": False}
