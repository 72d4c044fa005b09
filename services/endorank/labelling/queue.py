"""Leases questions to raters, and takes their answers."""

import random
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.datasets.listing import Split
from endorank.errors import Conflict, NotFound
from endorank.labelling.effects import IS_IN_FORCE, refresh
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
        mine = questions.c.leased_to == rater
        free = questions.c.leased_until.is_(None) | (questions.c.leased_until < now())
        offered = questions.c.open == sa.true(), questions.c.kind == kind, _open_to(rater), mine | free
        mine_first = sa.case((mine, 0), else_=1), questions.c.id
        count, levels = min(max(count, 1), MAX_LEASED), list(range(self._rules().top_grade + 1))
        with self._database.write("labelling") as sql:
            ids = sql.scalars(
                sa.select(questions.c.id).where(*offered).order_by(*mine_first).limit(count)
            ).all()
            _lease_to(sql, rater, ids)
            counted = sa.select(sa.func.count()).select_from(questions)
            return Lease(
                questions=[Question(id=id) for id in ids],
                answered=sql.scalar(
                    counted.join(answers).where(
                        answers.c.rater == rater, questions.c.kind == kind, IS_IN_FORCE
                    )
                ),
                remaining=sql.scalar(counted.where(*offered)),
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
            if earlier := _answer_in_force(sql, question_id, rater):
                if any(
                    getattr(earlier, part) != getattr(answer, part) for part in ("verdict", "grade", "side")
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
            if earlier := _answer_in_force(sql, question_id, rater):
                sql.execute(answers.insert(), {"question": question_id, "rater": rater, "undoes": earlier.id})
                _lease_to(sql, rater, [question_id])
                refresh(sql, _keys(question))
                record(sql, rater, "undid label", question_id)


def _open_to(rater: str) -> sa.ColumnElement[bool]:
    for_them = sa.func.coalesce(questions.c.only_for, rater) == rater
    return for_them & questions.c.not_for.is_distinct_from(rater)


def _lease_to(sql: sa.Connection, rater: str, ids: Sequence[int]) -> None:
    sql.execute(
        questions.update().where(questions.c.id.in_(ids)).values(leased_to=rater, leased_until=now() + LEASE)
    )


def _find(sql: sa.Connection, question_id: int, *conditions: sa.ColumnElement[bool]) -> sa.Row[Any]:
    if question := sql.execute(questions.select().where(questions.c.id == question_id, *conditions)).first():
        return question
    raise NotFound(f"question {question_id} was not put to you")


def _keys(question: sa.Row[Any]) -> list[str]:
    return [key for key in (question.left, question.right) if key]


def _answer_in_force(sql: sa.Connection, question_id: int, rater: str) -> sa.Row[Any] | None:
    return sql.execute(
        answers.select().where(answers.c.question == question_id, answers.c.rater == rater, IS_IN_FORCE)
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
