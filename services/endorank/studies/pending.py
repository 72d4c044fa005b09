"""Rows in the making: from a capture or a frame to its scored row, with or without a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from endorank.batches import batched
from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.frames.capture import Capture
from endorank.frames.cleaning import Frame
from endorank.frames.decoding import Pixels
from endorank.frames.quality import Flaw
from endorank.scoring.scores import Scores
from endorank.studies.freezes import sketch_of
from endorank.studies.messages import FrameResult

if TYPE_CHECKING:
    from endorank.scoring.loaded import LoadedModel

Square = Callable[[Pixels], Pixels]  # as a model's card has it


class PendingRow(NamedTuple):
    """A row that waits for its score and its place in the store.

    One with no usable picture has only the row.
    """

    row: FrameResult
    frame: Frame | None = None  # to store
    square: Pixels | None = None  # to score: the frame at the model's size


def cleaned(capture: Capture, clean: Callable[[Capture], Frame], square: Square) -> PendingRow:
    """Clean a capture for a model. A bad picture fails alone."""
    row = FrameResult(
        index=capture.index,
        time_seconds=capture.time_seconds,
        segment=capture.segment,
        dropped_before=capture.dropped_before,
        source_was_lost=capture.source_was_lost,
    )
    if capture.withheld:
        return PendingRow(replace(row, flaw=Flaw.NOT_ENDOSCOPY))
    try:
        return with_frame(row, clean(capture), square)
    except (InvalidInput, NotFound, Damaged) as error:
        return PendingRow(replace(row, error=str(error)))


def with_frame(row: FrameResult, frame: Frame, square: Square) -> PendingRow:
    """Join a cleaned frame to a row that has only its place in the study so far.

    A frame that is not endoscopy is neither stored nor scored.
    """
    if not frame.is_endoscopy:
        return PendingRow(replace(row, flaw=frame.flaw))
    sketch = None if row.time_seconds is None else sketch_of(frame.pixels)
    row = replace(row, key=frame.key, flaw=frame.flaw, assessable=frame.flaw is None, sketch=sketch)
    return PendingRow(row, frame, square(frame.pixels))


def scored(batch: Sequence[PendingRow], score: Callable[[list[Pixels]], Scores]) -> list[FrameResult]:
    """The batch's rows. Those that come with a square for the model get its score."""
    squares = [pending.square for pending in batch if pending.square is not None]
    if not squares:
        return [pending.row for pending in batch]
    values = _checked_values(score(squares))
    rows = []
    for pending in batch:
        if pending.square is None:
            rows.append(pending.row)
        else:
            rows.append(_with_score(pending.row, *next(values)))
    return rows


def with_scores(rows: Iterable[FrameResult], batches: Iterable[Scores]) -> list[FrameResult]:
    """The rows with their scores filled in. Together, the batches have one for each row that has a key."""
    values = (value for scores in batches for value in _checked_values(scores))
    return [_with_score(row, *next(values)) if row.key else row for row in rows]


def _with_score(row: FrameResult, score: float, uncertainty: float, gate_reason: str) -> FrameResult:
    """The row as this model sees it, whatever another made of it. A flaw goes before the gate's reason."""
    unusable = gate_reason if gate_reason and row.flaw is None else None
    assessable = row.flaw is None and unusable is None
    return replace(row, score=score, uncertainty=uncertainty, unusable=unusable, assessable=assessable)


def _checked_values(scores: Scores) -> Iterator[tuple[float, float, str]]:
    """Each frame's score and uncertainty, which must be finite, and the gate's reason."""
    if not np.isfinite(scores.passes).all():
        raise ArithmeticError("the model gave a score that is not a number")
    return zip(scores.score.tolist(), scores.uncertainty.tolist(), scores.unusable.tolist(), strict=True)


def score_here(pending: Iterable[PendingRow], scorer: "LoadedModel") -> Iterator[FrameResult]:
    """Score rows in this process, with no server and no store."""
    for batch in batched(pending, scorer.frames_per_batch):
        yield from scored(batch, scorer)
