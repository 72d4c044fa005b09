"""Answers as a table. A frame is named by its key, or by the path of its image."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from endorank.datasets.paths import Paths
from endorank.datasets.reasons import reason_in
from endorank.errors import InvalidInput
from endorank.labelling.messages import LABELS, UNNAMED_RATER, Answer, AnswerRecord, Kind, Side, Verdict
from endorank.tables import has_columns, read_table, table_text
from endorank.values import explain

_SHORT_VERDICTS = {"left": Verdict.LEFT_WORSE, "right": Verdict.RIGHT_WORSE}
_LABEL_VERDICTS = {label: verdict for verdict, label in LABELS.items()}
_DETAILS = ["reason", "rater", "round", "seconds", "answered_at"]

Cells = dict[str, str]  # a row's, by column


def answers_csv(records: Iterable[AnswerRecord], kind: Kind) -> str:
    """Comparisons or grades as CSV, which `read_answers` reads back."""
    if kind is Kind.PAIR:
        rows = ([one.left, one.right, one.answer.verdict, one.answer.side, *_details(one)] for one in records)
        return table_text(["left", "right", "answer", "side", *_DETAILS], rows)
    rows = ([one.left, _grade_cell(one.answer), *_details(one)] for one in records)
    return table_text(["path", "grade", *_DETAILS], rows)


def _grade_cell(answer: Answer) -> str:
    if answer.grade is None:
        return answer.verdict
    return re.sub(r"-\d+", ".5", answer.grade)  # a spreadsheet would turn 1-2 into a date


def _details(one: AnswerRecord) -> list[object]:
    moment = one.answered_at.isoformat() if one.answered_at else None
    return [one.answer.reason, one.rater, one.round, one.answer.seconds, moment]


def read_answers(file: Path, kind: Kind, key_of: Callable[[Path], str]) -> list[AnswerRecord]:
    """The comparisons in a table, or its grades. An ungraded or unusable row is passed over."""
    paths = Paths(file)

    @cache
    def key(cell: str) -> str:
        is_key = re.fullmatch(r"[0-9a-fA-F]{64}", cell)
        return cell.lower() if is_key else key_of(paths.find(cell))

    def comparison(cells: Cells) -> AnswerRecord:
        verdict = _verdict(cells["answer"])
        side = cells.get("side", Side.BOTH) if verdict is Verdict.CANNOT_JUDGE else None
        return _record(cells, key(cells["left"]), key(cells["right"]), verdict=verdict, side=side)

    def grading(cells: Cells) -> AnswerRecord | None:
        if "grade" not in cells or reason_in(cells):
            return None
        if cells["grade"].lower().replace(" ", "_") == Verdict.CANNOT_JUDGE:
            return _record(cells, key(cells["path"]), None, verdict=Verdict.CANNOT_JUDGE, side=Side.LEFT)
        return _record(cells, key(cells["path"]), None, verdict=Verdict.GRADED, grade=cells["grade"])

    if kind is Kind.PAIR:
        return read_table(file, ["left", "right", "answer"], comparison)
    if not has_columns(file, ["path", "grade"]):
        raise InvalidInput(f"{file} needs a header row with a column named path and one named grade")
    graded = [record for record in read_table(file, ["path"], grading) if record]
    if not graded:
        raise InvalidInput(f"no row of {file} has a grade")
    return graded


def _record(cells: Cells, left: str, right: str | None, **answer: object) -> AnswerRecord:
    seconds = cells["seconds"].replace(",", ".") if "seconds" in cells else None
    try:
        return AnswerRecord(
            left=left,
            right=right,
            answer=Answer(**answer, reason=cells.get("reason"), seconds=seconds),
            rater=cells.get("rater", UNNAMED_RATER),
            answered_at=_moment(cells["answered_at"]) if "answered_at" in cells else None,
        )
    except ValidationError as error:
        raise InvalidInput(explain(error)) from None


def _verdict(cell: str) -> Verdict:
    try:
        is_number = cell[0].isdigit() or cell[0] in ".,"
        if is_number:
            return _LABEL_VERDICTS[float(cell.replace(",", "."))]
        return _SHORT_VERDICTS.get(cell.lower()) or Verdict(cell)
    except (KeyError, ValueError):
        raise InvalidInput(
            f"answer {cell!r} is not left_worse (1), right_worse (0), same (0.5) or cannot_judge"
        ) from None


def _moment(cell: str) -> datetime:
    """Parse a time in ISO 8601. One with no zone is in UTC."""
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise InvalidInput(
            f"answered_at {cell!r} could be read in several ways; write it as 2026-01-31T09:30:00Z"
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
