"""The answers that stand, read for training, calibration, testing and export."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.batches import batched
from endorank.datasets.listing import Split
from endorank.errors import InvalidInput
from endorank.labelling.effects import STANDS, refresh
from endorank.labelling.values import (
    LABELS,
    Agreement,
    Answer,
    AnswerRecord,
    AnswersImported,
    Cost,
    Kind,
    Share,
    Verdict,
)
from endorank.ranker.grades import Grade
from endorank.store.database import Database
from endorank.store.schema import answers, now, patients, pool, questions
from endorank.training.pairs import LabelledPair

_ANSWER_COLUMNS = [answers.c[name] for name in (*Answer.model_fields, "rater", "answered_at")]


class Answers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def training_pairs(self) -> list[LabelledPair]:
        return _averaged(self._standing(questions.c.split == Split.TRAINING))

    def test_pairs(self) -> list[LabelledPair]:
        """Only those that a round drew at random: imported ones may have been chosen for anything."""
        return _averaged(self._standing(questions.c.split == Split.TEST, questions.c.round.is_not(None)))

    def validation_grades(self) -> list[tuple[str, Grade]]:
        rows = self._standing(questions.c.split == Split.VALIDATION, answers.c.verdict == Verdict.GRADED)
        return [(row.left, Grade.parse(row.grade)) for row in rows]

    def asked(self, kind: Kind, split: Split, *, imported: bool = True) -> list[tuple[str, str]]:
        """Every question of the kind, answered or not."""
        query = (
            sa.select(questions.c.left, questions.c.right)
            .filter_by(kind=kind, split=split)
            .order_by(questions.c.id)
        )
        query = query if imported else query.where(questions.c.round.is_not(None))
        with self._database.read() as sql:
            return [(left, right) for left, right in sql.execute(query)]

    def statistics(self) -> tuple[Cost, Agreement]:
        rows = self._standing()
        opinions = _opinions(rows)
        splits = [
            row.split for row in {_unordered(row): row for row in rows if row.verdict in LABELS}.values()
        ]
        cost = Cost(
            answers=len(rows),
            training_pairs=splits.count(Split.TRAINING),
            test_pairs=splits.count(Split.TEST),
            grades=sum(row.verdict == Verdict.GRADED for row in rows),
            seconds=sum(row.seconds or 0 for row in rows),
        )
        alike: dict[bool, list[bool]] = {True: [], False: []}  # by whether the rater is the same
        for (first_rater, first_label), *later in opinions.values():
            for rater, label in later:
                alike[rater == first_rater].append(label == first_label)
        sided = (Verdict.LEFT_WORSE, Verdict.RIGHT_WORSE)
        left = [
            row.verdict == Verdict.LEFT_WORSE
            for row in rows
            if row.round is not None and row.verdict in sided
        ]
        between, with_self, left_worse = (
            Share(count=sum(x), total=len(x)) for x in (alike[False], alike[True], left)
        )
        return cost, Agreement(between_raters=between, with_self=with_self, left_worse=left_worse)

    def export(self, kind: Kind, by: str) -> list[AnswerRecord]:
        with self._database.write() as sql:
            record(sql, by, "exported answers", kind)
        return [
            AnswerRecord(
                **{name: getattr(row, name) for name in AnswerRecord.model_fields if name != "answer"},
                answer=Answer(**{name: getattr(row, name) for name in Answer.model_fields}),
            )
            for row in self._standing(questions.c.kind == kind)
        ]

    def add(self, records: Sequence[AnswerRecord], top_grade: int | None, by: str) -> AnswersImported:
        """An import thins frames, so answers about frames outside the pool are counted, not refused."""
        _check(records, top_grade)
        with self._database.write("labelling") as sql:
            split_of = _splits(sql, {key for one in records for key in (one.left, one.right) if key})
            pooled = [one for one in records if one.left in split_of and (one.right or one.left) in split_of]
            if not pooled:
                raise InvalidInput("none of the answers is about frames of the pool; import the frames first")
            known = {(r.left, r.right, r.rater, r.verdict, r.grade, r.side) for r in sql.execute(_query())}
            fresh = {
                (r.left, r.right, r.rater, r.answer.verdict, r.answer.grade, r.answer.side): r for r in pooled
            }
            new = [one for identity, one in fresh.items() if identity not in known]
            imported = AnswersImported(added=len(new), not_in_pool=len(records) - len(pooled))
            if not new:
                return imported
            asked = {
                (q.left, q.right): q.id
                for q in sql.execute(sa.select(questions.c.left, questions.c.right, questions.c.id))
            }
            if unasked := {(one.left, one.right): one for one in new if (one.left, one.right) not in asked}:
                inserted = sql.execute(
                    questions.insert().returning(questions.c.left, questions.c.right, questions.c.id),
                    [_question(one, split_of) for one in unasked.values()],
                )
                asked |= {(q.left, q.right): q.id for q in inserted}
            sql.execute(
                answers.insert(),
                [
                    dict(one.answer)
                    | {
                        "question": asked[one.left, one.right],
                        "rater": one.rater,
                        "answered_at": one.answered_at or now(),
                    }
                    for one in new
                ],
            )
            refresh(sql, split_of)
            record(sql, by, "imported answers", len(new))
        return imported

    def _standing(self, *conditions: sa.ColumnElement[bool]) -> Sequence[sa.Row[Any]]:
        with self._database.read() as sql:
            return sql.execute(_query().where(*conditions)).all()


def _query() -> sa.Select[Any]:
    asked = questions.c.left, questions.c.right, questions.c.round, questions.c.split
    return (
        sa.select(*asked, *_ANSWER_COLUMNS).join_from(answers, questions).where(STANDS).order_by(answers.c.id)
    )


def _unordered(row: sa.Row[Any]) -> tuple[str, str]:
    left, right = row.left, row.right
    return (left, right) if left < right else (right, left)


def _opinions(rows: Sequence[sa.Row[Any]]) -> dict[tuple[str, str], list[tuple[str, float]]]:
    """For each pair, whichever way it was shown: who gave which label."""
    opinions = defaultdict(list)
    for row in rows:
        if (label := LABELS.get(row.verdict)) is not None:
            pair = _unordered(row)
            opinions[pair].append((row.rater, label if pair[0] == row.left else 1 - label))
    return opinions


def _averaged(rows: Sequence[sa.Row[Any]]) -> list[LabelledPair]:
    """One entry per pair. Where raters differ, eq. 2 takes the mean of their labels as it takes a tie."""
    return [
        LabelledPair(*pair, fmean(label for _, label in given)) for pair, given in _opinions(rows).items()
    ]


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
