"""Keeps scrubbing and a live curve from flooding the audit log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 60


class Views:
    """Remembers whose view of which study was audited lately.

    Each replica remembers for itself: forgetting only makes the log fuller.
    """

    def __init__(self) -> None:
        self._audited_at: dict[tuple[str, str], float] = {}

    @contextmanager
    def viewer(self, name: str, study_id: str) -> Iterator[str | None]:
        """The name to audit, or None if this user's view of this study was audited in the last minute."""
        since = time.monotonic() - QUIET_SECONDS
        audited_at = self._audited_at.get((name, study_id))
        if audited_at is not None and audited_at > since:
            yield None
            return
        yield name  # a view that raises was not audited, and so is not remembered
        recent = {view: at for view, at in self._audited_at.copy().items() if at > since}
        self._audited_at = recent | {(name, study_id): time.monotonic()}
