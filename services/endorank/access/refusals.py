"""What a door does about the callers that it turns away: counts them for the audit log, and slows guessing."""

import logging
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from endorank.access.audit import record
from endorank.errors import Unavailable
from endorank.store.database import Database

log = logging.getLogger(__name__)

NOBODY = "(unknown)"
FIRST_REPORT_SECONDS = 1.0  # after a quiet spell
REPORT_SECONDS = 600.0  # between reports, for as long as refusals go on
FREE_GUESSES = 10  # between two reports: people mistype
PENALTY_SECONDS = 1.0
MAX_PENALISED = 16  # at once. More would hold the threads that valid callers need


class Refusals:
    """Counts refused calls, and writes them to the audit log now and then.

    However many there are, each user and kind of refusal gets one row per report.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._counts: Counter[tuple[str, str]] = Counter()  # by user and action
        self._next_report: threading.Timer | None = None
        self._penalised = threading.Semaphore(MAX_PENALISED)

    def forbidden(self, user: str, what: str) -> None:
        """Count a call that the role does not allow. `what` is a fixed name, never the caller's own text."""
        self._count(user, f"was forbidden {what}")

    @contextmanager
    def wrong_secret(self) -> Iterator[float]:
        """Count a token, link or session that opens nothing. Yields the seconds to wait before saying so."""
        is_guessing = self._count(NOBODY, "gave a wrong token") > FREE_GUESSES
        is_penalised = is_guessing and self._penalised.acquire(blocking=False)
        if not is_penalised:
            yield 0
            return
        try:
            yield PENALTY_SECONDS
        finally:
            self._penalised.release()

    def close(self) -> None:
        """Write what has not been reported yet."""
        with self._lock:
            if self._next_report:
                self._next_report.cancel()
        self._write()

    def _count(self, user: str, action: str) -> int:
        with self._lock:
            self._counts[user, action] += 1
            if self._next_report is None:
                self._schedule(FIRST_REPORT_SECONDS)
            return self._counts[user, action]

    def _schedule(self, seconds: float) -> None:
        self._next_report = threading.Timer(seconds, self._report)
        self._next_report.daemon = True
        self._next_report.start()

    def _report(self) -> None:
        had_refusals = self._write()
        with self._lock:
            self._next_report = None
            if had_refusals or self._counts:
                self._schedule(REPORT_SECONDS)

    def _write(self) -> bool:
        """Move the counts to the audit log. Returns whether there were any."""
        with self._lock:
            counts = self._counts.copy()
        if not counts:
            return False
        try:
            with self._database.write() as sql:
                for (user, action), count in counts.items():
                    record(sql, user, action, "once" if count == 1 else f"{count} times")
        except Unavailable:
            log.warning("refused calls are not yet in the audit log, since the database cannot be written")
        else:
            with self._lock:
                self._counts -= counts
        return True
