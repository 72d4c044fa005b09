"""Leases questions to raters, and takes their answers."""

import random
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.datasets.listing import Split
from endorank.errors import Conflict, NotFound
from endorank.labelling.effects import STANDS, refresh
from endorank.labelling.values import LABELS, Answer, Kind, Lease, Question, Rules
from endorank.store.database import Database
from endorank.store.frames import FrameStore
from endorank.store.schema import answers, now, questions

LEASE = timedelta(minutes=10)
MAX_LEASED = 4


class Queue:
    def __init__(self, database: Database, frames: FrameStore, rules: Callable[[], Rules]) -> None:
        self._database, self._frames, self._rules = database, frames, rules

    def lease(self, rater: str, kind: Kind, count: int = 1) -> Lease:
        """The questions come without their images; `images` has those."""
        waiting = questions.c.open == sa.true(), questions.c.kind == kind, _open_to(rater)
        mine, free = (
            questions.c.leased_to == rater,
            questions.c.leased_until.is_(None) | (questions.c.leased_until < now()),
        )
        count, levels = min(max(count, 1), MAX_LEASED), list(range(self._rules().top_grade + 1))
        with self._database.write("labelling") as sql:
            ids = list(
                sql.scalars(
                    sa.select(questions.c.id)
                    .where(*waiting, mine | free)
                    .order_by(sa.case((mine, 0), else_=1), questions.c.id)
                    .limit(count)
                )
            )
            sql.execute(
                questions.update()
                .where(questions.c.id.in_(ids))
                .values(leased_to=rater, leased_until=now() + LEASE)
            )
            counted = sa.select(sa.func.count()).select_from(questions)
            return Lease(
                questions=[Question(id=id) for id in ids],
                answered=sql.scalar(
                    counted.join(answers).where(answers.c.rater == rater, questions.c.kind == kind, STANDS)
                ),
                remaining=sql.scalar(counted.where(*waiting, mine | free)),
                grade_levels=levels,
            )

    def keys(self, question_id: int, rater: str) -> list[str]:
        """The frames of a question that this rater holds, left first. Not for the rater's eyes."""
        with self._database.read() as sql:
            return _keys(_find(sql, question_id, questions.c.leased_to == rater))

    def images(self, question_id: int, rater: str) -> list[bytes]:
        return [self._frames.png(key) for key in self.keys(question_id, rater)]

    def answer(self, question_id: int, rater: str, answer: Answer) -> None:
        """Kept even if the lease has run out: a rater's work is never lost."""
        rules = self._rules()
        with self._database.write("labelling") as sql:
            question = _find(sql, question_id, _open_to(rater), questions.c.leased_to.is_not(None))
            answer.check_fits(Kind(question.kind), rules.top_grade)
            if earlier := _standing(sql, question_id, rater):
                if (earlier.verdict, earlier.grade, earlier.side) != (
                    answer.verdict,
                    answer.grade,
                    answer.side,
                ):
                    raise Conflict("you gave another answer to this question; undo that first")
                return
            sql.execute(answers.insert(), answer.model_dump() | {"question": question_id, "rater": rater})
            if answer.verdict in LABELS:
                _maybe_repeat(sql, question, rater, rules.repeat_share)
            refresh(sql, _keys(question))
            record(sql, rater, "labelled", question_id)

    def undo(self, question_id: int, rater: str) -> None:
        with self._database.write("labelling") as sql:
            question = _find(sql, question_id)
            if earlier := _standing(sql, question_id, rater):
                sql.execute(answers.insert(), {"question": question_id, "rater": rater, "undoes": earlier.id})
                sql.execute(
                    questions.update()
                    .where(questions.c.id == question_id)
                    .values(leased_to=rater, leased_until=now() + LEASE)
                )
                refresh(sql, _keys(question))
                record(sql, rater, "undid label", question_id)


def _open_to(rater: str) -> sa.ColumnElement[bool]:
    return (sa.func.coalesce(questions.c.only_for, rater) == rater) & questions.c.not_for.is_distinct_from(
        rater
    )


def _find(sql: sa.Connection, question_id: int, *conditions: sa.ColumnElement[bool]) -> sa.Row[Any]:
    if question := sql.execute(questions.select().where(questions.c.id == question_id, *conditions)).first():
        return question
    raise NotFound(f"question {question_id} was not put to you")


def _keys(question: sa.Row[Any]) -> list[str]:
    return [key for key in (question.left, question.right) if key]


def _standing(sql: sa.Connection, question_id: int, rater: str) -> sa.Row[Any] | None:
    return sql.execute(
        answers.select().where(answers.c.question == question_id, answers.c.rater == rater, STANDS)
    ).first()


def _maybe_repeat(sql: sa.Connection, question: sa.Row[Any], rater: str, share: float) -> None:
    """Queue a share of the pairs again, swapped: half for this rater, half for any other."""
    draw, swapped = random.Random(question.id).random(), {"left": question.right, "right": question.left}
    if (
        draw < share
        and question.split == Split.TRAINING
        and not sql.execute(questions.select().filter_by(**swapped)).first()
    ):
        audience = {"only_for" if draw < share / 2 else "not_for": rater}
        sql.execute(
            questions.insert(),
            swapped | audience | {"round": question.round, "kind": Kind.PAIR, "split": question.split},
        )
