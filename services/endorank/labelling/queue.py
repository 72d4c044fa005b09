"""Leases questions to raters, and takes their answers."""

import random
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from endorank.access.audit import record
from endorank.datasets.entry import Split
from endorank.errors import Conflict, NotFound
from endorank.labelling.in_force import IS_IN_FORCE, refresh
from endorank.labelling.messages import LABELS, Answer, Kind, Lease, Question, Rules
from endorank.store.database import Database, Lock
from endorank.store.frames import FrameStore
from endorank.store.schema import answers, now, questions

LEASE = timedelta(minutes=10)
MAX_LEASED = 4
_LOOK_AHEAD = 100  # how many waiting questions are searched for ones whose frames are free


class Queue:
    """The open questions. A lease reserves a few for one rater, so that no two get the same."""

    def __init__(self, database: Database, frames: FrameStore, rules: Callable[[], Rules]) -> None:
        self._database = database
        self._frames = frames
        self._rules = rules

    def lease(self, rater: str, kind: Kind, count: int = 1) -> Lease:
        """Reserve questions for a rater. They come without their images; `images` has those."""
        count = min(max(count, 1), MAX_LEASED)
        grade_levels = list(range(self._rules().top_grade + 1))
        is_held_by_nobody = questions.c.leased_until.is_(None) | (questions.c.leased_until < now())
        is_theirs = questions.c.leased_to == rater
        is_offered = sa.and_(
            questions.c.open == sa.true(),
            questions.c.kind == kind,
            _open_to(rater),
            is_theirs | is_held_by_nobody,
        )
        counted = sa.select(sa.func.count()).select_from(questions)
        answered = counted.join(answers).where(
            answers.c.rater == rater, questions.c.kind == kind, IS_IN_FORCE
        )
        with self._database.write(Lock.LABELLING) as sql:
            ids = _deal(sql, rater, is_offered, count)
            _lease_to(sql, rater, ids)
            return Lease(
                questions=[Question(id=id) for id in ids],
                answered=sql.scalar(answered),
                remaining=sql.scalar(counted.where(is_offered)),
                grade_levels=grade_levels,
            )

    def keys(self, question_id: int, rater: str) -> list[str]:
        """The keys of the frames of a question that this rater holds, left first. Not for their eyes."""
        with self._database.read() as sql:
            return _keys(_find(sql, question_id, questions.c.leased_to == rater))

    def images(self, question_id: int, rater: str) -> list[bytes]:
        return [self._frames.png(key) for key in self.keys(question_id, rater)]

    def answer(self, question_id: int, rater: str, answer: Answer) -> None:
        """Store a rater's answer, even if the lease has run out. Sending the same one again does nothing."""
        rules = self._rules()
        was_ever_leased = questions.c.leased_to.is_not(None)
        with self._database.write(Lock.LABELLING) as sql:
            question = _find(sql, question_id, _open_to(rater), was_ever_leased)
            answer.check_fits(Kind(question.kind), rules.top_grade)
            if earlier := _answer_in_force(sql, question_id, rater):
                if not _says_the_same(earlier, answer):
                    raise Conflict("you gave another answer to this question; undo that first")
                return
            sql.execute(answers.insert(), answer.model_dump() | {"question": question_id, "rater": rater})
            if answer.verdict in LABELS:
                _maybe_repeat(sql, question, rater, rules.repeat_share)
            refresh(sql, _keys(question))  # closes the question, and withdraws a frame that cannot be judged
            record(sql, rater, "labelled", question_id)

    def undo(self, question_id: int, rater: str) -> None:
        """Take back the rater's answer, if they have one, and lease the question to them again."""
        with self._database.write(Lock.LABELLING) as sql:
            question = _find(sql, question_id)
            if earlier := _answer_in_force(sql, question_id, rater):
                sql.execute(answers.insert(), {"question": question_id, "rater": rater, "undoes": earlier.id})
                _lease_to(sql, rater, [question_id])
                refresh(sql, _keys(question))
                record(sql, rater, "undid label", question_id)


def _open_to(rater: str) -> sa.ColumnElement[bool]:
    """Whether this rater may get a question. Only a repeat is restricted: to one rater, or to all others."""
    for_them = sa.func.coalesce(questions.c.only_for, rater) == rater
    return for_them & questions.c.not_for.is_distinct_from(rater)


def _deal(sql: sa.Connection, rater: str, is_offered: sa.ColumnElement[bool], count: int) -> list[int]:
    """Choose a rater's questions: those that they still hold, then new ones whose frames nobody holds.

    Pages load their questions ahead, so a frame that is in two would be shown again after it is withdrawn.
    """
    offered = questions.select().where(is_offered)
    theirs = offered.where(questions.c.leased_to == rater)
    latest_first = questions.c.leased_until.desc(), questions.c.id  # so that one just undone leads
    hand = list(sql.execute(theirs.order_by(*latest_first).limit(count)))

    held_by_anyone = questions.select().where(questions.c.open == sa.true(), questions.c.leased_until > now())
    frames_in_use = {key for question in [*hand, *sql.execute(held_by_anyone)] for key in _keys(question)}

    others = offered.where(questions.c.leased_to.is_distinct_from(rater))
    waiting = sql.execute(others.order_by(questions.c.id).limit(_LOOK_AHEAD)).all()
    for question in waiting:
        if len(hand) < count and frames_in_use.isdisjoint(_keys(question)):
            hand.append(question)
            frames_in_use.update(_keys(question))
    if waiting and not hand:
        # Rather than leave a rater idle. Their page drops this one if its frame is withdrawn.
        hand.append(waiting[0])
    return [question.id for question in hand]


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


def _says_the_same(stored: sa.Row[Any], answer: Answer) -> bool:
    return stored.verdict == answer.verdict and stored.grade == answer.grade and stored.side == answer.side


def _maybe_repeat(sql: sa.Connection, question: sa.Row[Any], rater: str, share: float) -> None:
    """Queue a share of the training pairs again, with their sides swapped, to measure agreement.

    Half of the repeats are for this rater, and half for any other.
    """
    draw = random.Random(question.id).random()  # the same again after an undo
    if draw >= share or question.split != Split.TRAINING:
        return
    swapped = {"left": question.right, "right": question.left}
    if sql.execute(questions.select().filter_by(**swapped)).first():
        return  # it has a repeat, or is one
    audience = {"only_for": rater} if draw < share / 2 else {"not_for": rater}
    repeat = {"round": question.round, "kind": Kind.PAIR, "split": question.split}
    sql.execute(questions.insert(), repeat | swapped | audience)
