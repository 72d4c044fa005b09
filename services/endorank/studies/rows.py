"""From captures to the rows of a curve, with or without a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from endorank.batches import batched, in_threads
from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.frames.cleaning import Frame, squared
from endorank.frames.decoding import Pixels
from endorank.frames.quality import Flaw
from endorank.scoring.scores import Scores
from endorank.studies.study import Capture, FrameResult

if TYPE_CHECKING:
    from endorank.scoring.scorer import Scorer


class Cleaned(NamedTuple):
    """A capture after cleaning. One that is unreadable, or not endoscopy, has only its row."""

    row: FrameResult  # yet to be scored
    frame: Frame | None = None
    square: Pixels | None = None  # at the model's size


def cleaned(capture: Capture, clean: Callable[[Capture], Frame], side: int) -> Cleaned:
    row = FrameResult(index=capture.index, time_seconds=capture.time_seconds, segment=capture.segment)
    try:
        frame = None if capture.withheld else clean(capture)
    except (InvalidInput, NotFound, Damaged) as error:
        return Cleaned(replace(row, error=str(error)))
    if frame is None or frame.flaw is Flaw.NOT_ENDOSCOPY:  # it may show a face
        return Cleaned(replace(row, flaw=Flaw.NOT_ENDOSCOPY))
    row = replace(row, key=frame.key, flaw=frame.flaw, assessable=frame.flaw is None)
    return Cleaned(row, frame, squared(frame.pixels, side))


def scored(batch: Sequence[Cleaned], score: Callable[[list[Pixels]], Scores]) -> list[FrameResult]:
    """The batch's rows. Those that come with a square for the model get its score."""
    squares = [one.square for one in batch if one.square is not None]
    values = _checked_values(score(squares)) if squares else iter(())
    return [one.row if one.square is None else _with_score(one.row, *next(values)) for one in batch]


def with_scores(rows: Iterable[FrameResult], batches: Iterable[Scores]) -> list[FrameResult]:
    """The rows with their scores filled in. Together, the batches have one for each row that has a key."""
    values = (value for scores in batches for value in _checked_values(scores))
    return [_with_score(row, *next(values)) if row.key else row for row in rows]


def _with_score(row: FrameResult, score: float, uncertainty: float) -> FrameResult:
    return replace(row, score=score, uncertainty=uncertainty)


def _checked_values(scores: Scores) -> Iterator[tuple[float, float]]:
    if not np.isfinite(scores.passes).all():
        raise ArithmeticError("the model gave a score that is not a number")
    return zip(scores.score.tolist(), scores.uncertainty.tolist(), strict=True)


def score_captures(
    captures: Iterable[Capture], clean: Callable[[Capture], Frame], scorer: "Scorer"
) -> Iterator[FrameResult]:
    """With no server and no store. Cleaning runs a few frames ahead of the model."""
    for batch in batched(
        in_threads(lambda capture: cleaned(capture, clean, scorer.side), captures), scorer.frames_per_batch
    ):
        yield from scored(batch, scorer)
