"""Answers as CSV. A frame is named by its key or by the path of its image."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from endorank.datasets.paths import Paths
from endorank.errors import InvalidInput
from endorank.labelling.values import LABELS, Answer, AnswerRecord, Kind, Side, Verdict
from endorank.tables import read_table, table_text
from endorank.values import explain

_SHORT_VERDICTS = {"left": Verdict.LEFT_WORSE, "right": Verdict.RIGHT_WORSE}
_LABEL_VERDICTS = {label: verdict for verdict, label in LABELS.items()}
_DETAILS = ["reason", "rater", "round", "seconds", "answered_at"]


def answers_csv(records: Iterable[AnswerRecord], kind: Kind) -> str:
    def cells(one: AnswerRecord) -> list[object]:
        answer = one.answer
        details = [
            answer.reason,
            one.rater,
            one.round,
            answer.seconds,
            one.answered_at and one.answered_at.isoformat(),
        ]
        if kind is Kind.PAIR:
            return [one.left, one.right, answer.verdict, answer.side, *details]
        # 1.5 for 1-2, which a spreadsheet would turn into a date.
        return [one.left, re.sub(r"-\d+", ".5", answer.grade) if answer.grade else answer.verdict, *details]

    columns = ["left", "right", "answer", "side"] if kind is Kind.PAIR else ["path", "grade"]
    return table_text(columns + _DETAILS, map(cells, records))


def read_answers(file: Path, kind: Kind, key_of: Callable[[Path], str]) -> list[AnswerRecord]:
    paths = Paths(file)

    @cache
    def key(cell: str) -> str:
        return cell.lower() if re.fullmatch(r"[0-9a-fA-F]{64}", cell) else key_of(paths.find(cell))

    def parse(cells: dict[str, str]) -> AnswerRecord:
        if kind is Kind.PAIR:
            frames = {"left": key(cells["left"]), "right": key(cells["right"])}
            verdict, unfit_side = _verdict(cells["answer"]), cells.get("side", Side.BOTH)
        else:
            frames = {"left": key(cells["path"])}
            refused = cells["grade"].lower().replace(" ", "_") == Verdict.CANNOT_JUDGE
            verdict, unfit_side = Verdict.CANNOT_JUDGE if refused else Verdict.GRADED, Side.LEFT
        try:
            answer = Answer(
                verdict=verdict,
                grade=cells["grade"] if verdict is Verdict.GRADED else None,
                side=unfit_side if verdict is Verdict.CANNOT_JUDGE else None,
                reason=cells.get("reason"),
                seconds=cells.get("seconds", "").replace(",", ".") or None,
            )
            return AnswerRecord(
                **frames,
                answer=answer,
                rater=cells.get("rater", "imported"),
                answered_at=_moment(cells.get("answered_at")),
            )
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None

    return read_table(file, ["left", "right", "answer"] if kind is Kind.PAIR else ["path", "grade"], parse)


def _verdict(cell: str) -> Verdict:
    try:
        if cell[0].isdigit() or cell[0] in ".,":
            return _LABEL_VERDICTS[float(cell.replace(",", "."))]
        return _SHORT_VERDICTS.get(cell.lower()) or Verdict(cell)
    except (KeyError, ValueError):
        raise InvalidInput(
            f"answer {cell!r} is not left_worse (1), right_worse (0), same (0.5) or cannot_judge"
        ) from None


def _moment(cell: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(cell) if cell else None
    except ValueError:
        raise InvalidInput(
            f"answered_at {cell!r} could be read in several ways; write it as 2026-01-31T09:30:00Z"
        ) from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)
