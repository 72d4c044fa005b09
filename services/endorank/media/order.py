"""The order in which a study was captured, and one clock for all its videos."""

from collections.abc import Iterable
from operator import attrgetter

from endorank.frames.capture import CLIP_GAP_SECONDS
from endorank.media.header import Header


def capture_order(headers: Iterable[Header]) -> tuple[list[Header], str]:
    """The headers from first to last, and what they were ordered by."""
    numbered = sorted(headers, key=_numbering)
    for field in ("acquisition_time", "content_time"):
        if _gives_an_order(field, numbered):
            return sorted(numbered, key=attrgetter(field)), field.replace("_", " ")
    if len(numbered) > 1 and all(header.instance_number is None for header in numbered):
        return numbered, "UID, for lack of times and numbers"
    return numbered, "series and instance number"


def _numbering(header: Header) -> tuple[int, str, int, int, str]:
    return (
        header.series_number or 0,
        header.series_uid,
        header.instance_number or 0,
        len(header.uid),  # so that a UID that ends in 2 comes before one that ends in 10
        header.uid,
    )


def _gives_an_order(field: str, headers: list[Header]) -> bool:
    """A time serves only if every object has it, and not all the same one."""
    times = {getattr(header, field) for header in headers}
    all_the_same = len(headers) > 1 and len(times) == 1
    return None not in times and not all_the_same


class Timeline:
    """Lays videos end to end."""

    def __init__(self) -> None:
        self._start = 0.0
        self._next_start = 0.0

    def next_file(self) -> None:
        self._start = self._next_start

    def place(self, seconds: float | None) -> float | None:
        """Convert a time in the current file to a time in the study. A still has neither."""
        if seconds is None:
            return None
        self._next_start = self._start + seconds + CLIP_GAP_SECONDS
        return round(self._start + seconds, 3)
