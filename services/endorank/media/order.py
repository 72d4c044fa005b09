"""The order in which a study was captured, and one clock for all its videos."""

from collections.abc import Iterable
from datetime import datetime

from endorank.media.header import Header

CLIP_GAP_SECONDS = 3.0  # more than a curve's window, so that no median spans two videos


def capture_order(headers: Iterable[Header]) -> tuple[list[Header], str]:
    """Also names the key. A time serves only if every object has it, and not all the same one."""
    numbered = sorted(
        headers, key=lambda h: (h.series_number or 0, h.series_uid, h.instance_number or 0, len(h.uid), h.uid)
    )
    for name in ("acquisition_time", "content_time"):
        times: set[datetime | None] = {getattr(header, name) for header in numbered}
        if None not in times and len(times) >= min(len(numbered), 2):
            return sorted(numbered, key=lambda header: getattr(header, name)), name.replace("_", " ")
    if len(numbered) > 1 and all(header.instance_number is None for header in numbered):
        return numbered, "UID, for lack of times and numbers"
    return numbered, "series and instance number"


class Timeline:
    """Lays videos end to end."""

    def __init__(self) -> None:
        self._start = self._next_start = 0.0

    def next_file(self) -> None:
        self._start = self._next_start

    def place(self, seconds: float | None) -> float | None:
        if seconds is None:
            return None
        self._next_start = self._start + seconds + CLIP_GAP_SECONDS
        return round(self._start + seconds, 3)
