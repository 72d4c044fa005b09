"""From captures to the rows of a curve, with or without a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from endorank.batches import batched, in_threads
from endorank.errors import InvalidInput, NotFound
from endorank.frames.cleaning import Frame, squared
from endorank.frames.decoding import Pixels
from endorank.scoring.scores import Scores
from endorank.studies.study import Capture, FrameResult

if TYPE_CHECKING:
    from endorank.scoring.scorer import Scorer

FRAMES_PER_CALL = 8


class Cleaned(NamedTuple):
    """A bad picture has only its row, with an error."""

    row: FrameResult  # yet to be scored
    frame: Frame | None = None
    square: Pixels | None = None  # at the model's size


def cleaned(capture: Capture, clean: Callable[[Capture], Frame], side: int) -> Cleaned:
    place = capture.model_dump(include={"index", "time_seconds", "segment"})
    try:
        frame = clean(capture)
    except (InvalidInput, NotFound) as error:
        return Cleaned(FrameResult(**place, error=str(error)))
    row = FrameResult(**place, key=frame.key, flaw=frame.flaw, assessable=frame.flaw is None)
    return Cleaned(row, frame, squared(frame.pixels, side))


def scored(batch: Sequence[Cleaned], score: Callable[[list[Pixels]], Scores]) -> list[FrameResult]:
    rows, squares = [one.row for one in batch], [one.square for one in batch if one.square is not None]
    return with_scores(rows, score(squares)) if squares else rows


def with_scores(rows: Iterable[FrameResult], scores: Scores) -> list[FrameResult]:
    """`scores` has one entry for each row that has a key."""
    if not np.isfinite(scores.passes).all():
        raise ArithmeticError("the model gave a score that is not a number")
    values = zip(scores.score.tolist(), scores.uncertainty.tolist(), strict=True)
    return [
        row.model_copy(update=dict(zip(("score", "uncertainty"), next(values), strict=True)))
        if row.key
        else row
        for row in rows
    ]


def score_captures(
    captures: Iterable[Capture], clean: Callable[[Capture], Frame], scorer: "Scorer"
) -> Iterator[FrameResult]:
    """With no server and no store. Cleaning runs a few frames ahead of the model."""
    for batch in batched(
        in_threads(lambda capture: cleaned(capture, clean, scorer.side), captures), scorer.frames_per_batch
    ):
        yield from scored(batch, scorer)
