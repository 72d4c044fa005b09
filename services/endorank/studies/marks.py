"""What marks do to a study's rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from endorank.errors import InvalidInput
from endorank.studies.clock import elapsed
from endorank.studies.messages import BEFORE_WITHDRAWAL, FrameResult, Mark, MarkKind
from endorank.studies.wording import mark_in_words, time_in_words

if TYPE_CHECKING:
    from endorank.media.header import Header

MAX_MARKS = 1000  # in force on one study


class _Places:
    """Where a study's rows are: by index, and in seconds on the study's clock, which are NaN for a still."""

    def __init__(self, rows: Sequence[FrameResult]) -> None:
        self.indices = np.array([row.index for row in rows], int)
        times = np.array(elapsed([row.time_seconds for row in rows]), float)
        self.seconds = times.round(6)  # so that 3 x 0.2 is not after 0.6

    def before(self, mark: Mark) -> NDArray[np.bool_]:
        if mark.start_seconds is None:
            return self.indices < (mark.first_index or 0)
        return self.seconds < mark.start_seconds

    def within(self, mark: Mark) -> NDArray[np.bool_]:
        """The rows that a mark covers. Withdrawal lasts to the end."""
        if mark.start_seconds is None:
            last = np.inf if mark.last_index is None else mark.last_index
            return ~self.before(mark) & (self.indices <= last)
        return ~self.before(mark) & (self.seconds < (mark.end_seconds or np.inf))


def with_marks(rows: list[FrameResult], marks: Sequence[Mark]) -> list[FrameResult]:
    """The rows, which are in capture order, in their segments and with the excluded ones not assessable.

    Where marks of one kind disagree, the later one holds.
    """
    if not marks:
        return rows
    places = _Places(rows)
    segments = np.array([row.segment for row in rows], object)
    reasons = np.full(len(rows), None, object)
    withdrawal = None
    for mark in marks:
        if mark.kind is MarkKind.SEGMENT:
            segments[places.within(mark)] = np.array(mark.segment, object)
        elif mark.kind is MarkKind.EXCLUDE:
            reasons[places.within(mark)] = mark.reason
        else:
            withdrawal = mark
    if withdrawal:
        reasons[places.before(withdrawal)] = BEFORE_WITHDRAWAL
    return [
        replace(row, segment=segment, excluded=reason, assessable=row.assessable and reason is None)
        for row, segment, reason in zip(rows, segments, reasons, strict=True)
    ]


def check_marks(marks: Sequence[Mark], rows: Iterable[FrameResult]) -> None:
    """Refuse marks that cover no frame of a whole study. They are in other units, or of another examination."""
    check_number_of_marks(len(marks))
    if not marks:
        return
    places = _Places(sorted(rows, key=lambda row: row.index))
    for mark in marks:
        if not places.within(mark).any():
            raise InvalidInput(f'the mark "{mark_in_words(mark)}" covers no frame; {_extent(places, mark)}')


def check_number_of_marks(count: int) -> None:
    if count > MAX_MARKS:
        raise InvalidInput(f"a study can have {MAX_MARKS:,} marks, and this would have {count:,}")


def _extent(places: _Places, mark: Mark) -> str:
    if mark.start_seconds is None:
        return f"the study's last frame is {places.indices.max(initial=0)}"
    if np.isnan(places.seconds).all():
        return "the study has no video, so mark it by first_index and last_index"
    first = time_in_words(np.nanmin(places.seconds))
    return f"the video runs from {first} to {time_in_words(np.nanmax(places.seconds))}"


def region_marks(headers: Iterable["Header | None"]) -> list[Mark]:
    """Segment marks from DICOM's anatomic region codes. Give the header of each frame in turn, from index 0."""
    marks = []
    first = 0
    for segment, run in groupby(header.segment if header else None for header in headers):
        last = first + len(list(run)) - 1
        if segment:
            place = {"first_index": first, "last_index": last}
            marks.append(
                Mark(kind=MarkKind.SEGMENT, segment=segment, reason="DICOM anatomic region", **place)
            )
        first = last + 1
    return marks
