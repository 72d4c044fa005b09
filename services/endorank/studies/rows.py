"""From captures to the rows of a curve, with or without a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from endorank.batches import batched, in_threads
from endorank.errors import InvalidInput, NotFound
from endorank.frames.cleaning import Frame
from endorank.frames.decoding import Pixels
from endorank.scoring.scores import Scores
from endorank.studies.study import Capture, FrameResult

FRAMES_PER_CALL = 8

Cleaned = tuple[FrameResult, Frame | None]


def cleaned(capture: Capture, clean: Callable[[Capture], Frame]) -> Cleaned:
    """The capture's row, yet to be scored, and its frame. A bad picture gets an error and no frame."""
    place = capture.model_dump(include={"index", "time_seconds", "segment"})
    try:
        frame = clean(capture)
    except (InvalidInput, NotFound) as error:
        return FrameResult(**place, error=str(error)), None
    return FrameResult(**place, key=frame.key, flaw=frame.flaw, assessable=frame.flaw is None), frame


def scored(batch: Sequence[Cleaned], score: Callable[[list[Pixels]], Scores]) -> list[FrameResult]:
    pixels = [frame.pixels for _, frame in batch if frame]
    return with_scores([row for row, _ in batch], score(pixels)) if pixels else [row for row, _ in batch]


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
    captures: Iterable[Capture], clean: Callable[[Capture], Frame], score: Callable[[list[Pixels]], Scores]
) -> Iterator[FrameResult]:
    """With no server and no store. Cleaning runs a few frames ahead of the model."""
    for batch in batched(in_threads(lambda capture: cleaned(capture, clean), captures), FRAMES_PER_CALL):
        yield from scored(batch, score)
