"""Takes each due study from the spool to the platform and back to the PACS. Every step can be repeated."""

import fcntl
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from pydicom import Dataset
from pydicom.uid import ComprehensiveSRStorage, SecondaryCaptureImageStorage

from endorank.client import Client
from endorank.errors import EndorankError, InvalidInput, NotReady, Unavailable
from endorank.frames.cleaning import stored_pixels
from endorank.frames.decoding import Pixels
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import associated
from endorank.pacs.receiver import Receiver
from endorank.pacs.records import PacsStudy, Revision, State
from endorank.pacs.results import result_picture, result_report
from endorank.pacs.revisions import Reviser
from endorank.pacs.settings import PacsSettings, Peer
from endorank.pacs.spool import Spool
from endorank.studies.messages import FrameResult

POLL_SECONDS = 0.25
MAX_RETRY_SECONDS = 3600
_MAX_DOUBLINGS = 30  # of the delay, so that the number stays in range
_STORED = (0x0000, 0xB000, 0xB006, 0xB007)  # success, and the warnings

log = logging.getLogger(__name__)


class Bridge:
    """The long-running process: it receives in the background, and works on one study at a time."""

    def __init__(self, settings: PacsSettings) -> None:
        self._settings = settings
        self._ledger = Ledger(settings.state)
        self._spool = Spool(settings.state)

    def run(self, on_listening: Callable[[], object]) -> NoReturn:
        """Receive, score and send back until the process is stopped."""
        with self._as_only_bridge():
            self._spool.drop_unfinished()
            with Receiver(self._settings, self._ledger, self._spool).listening():
                on_listening()
                self._warn_of_unreachable_peers()
                while True:
                    self._attempt_next()
                    time.sleep(POLL_SECONDS)

    @contextmanager
    def _as_only_bridge(self) -> Iterator[None]:
        """Keep any other bridge out of the state folder."""
        with (self._settings.state / "bridge.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotReady(f"another bridge is using {self._settings.state}") from None
            yield

    def _warn_of_unreachable_peers(self) -> None:
        """Try the service and the destination now, or a wrong setting would show only when a study is due."""
        try:
            with Client(self._settings.server) as client:
                client.served_model_id()
        except EndorankError as error:
            log.warning("studies will wait, because they cannot be scored: %s", error)
        if destination := self._settings.destination:
            try:
                with associated(self._settings, destination, SecondaryCaptureImageStorage):
                    pass
            except Unavailable as error:
                log.warning("results will wait, because they cannot be sent: %s", error)

    def _attempt_next(self) -> None:
        try:
            with self._ledger.working():
                if entry := self._ledger.take_due():
                    self._attempt(entry)
        except Unavailable as error:  # of the ledger; senders are being told the same
            log.error("%s", error)
            time.sleep(self._settings.retry_seconds)

    def _attempt(self, entry: PacsStudy) -> None:
        """Process a study, and record in the ledger how that went."""
        try:
            if entry.attempts > self._settings.max_attempts:
                raise NotReady("the bridge stopped while working on it")
            outcome = self._process(entry)
        except EndorankError as error:
            self._fail(entry, str(error), for_good=isinstance(error, InvalidInput))
        except Exception as error:  # one study must not stop the others
            log.exception("a study met an internal error")
            self._fail(entry, f"internal error ({type(error).__name__}); see the log", for_good=False)
        else:
            self._ledger.finish(entry, State.DONE, outcome, sweep=lambda: self._spool.empty(entry.study))
            log.info("a study is done: %s", outcome)

    def _process(self, entry: PacsStudy) -> str:
        """Score a study and send its results, as far as that is still to do. Returns the outcome in words."""
        with Client(self._settings.server, patience_seconds=self._settings.retry_seconds) as client:
            reviser = Reviser(entry, self._settings, self._ledger, self._spool, client)
            revision = reviser.score_if_changed()
            reviser.drop_all_but(revision)
            if revision is None:
                return reviser.why_nothing_is_scored()
            if not revision.delivered:
                if not self._settings.destination:
                    return f"revision {revision.number} scored; no destination is set"
                results = self._results(entry, revision, client)
                report_was_sent = self._send(results, self._settings.destination)
                self._ledger.save(entry.study, revision.changed(delivered=True))
                if not report_was_sent:
                    return f"revision {revision.number} sent as a picture; the PACS does not accept reports"
        return f"revision {revision.number} sent"

    def _results(self, entry: PacsStudy, revision: Revision, client: Client) -> list[Dataset]:
        """A revision's report and its picture."""

        def pixels_of(frame: FrameResult) -> Pixels:
            return stored_pixels(client.frame_png(revision.study_id, frame.index))

        curve = client.study(revision.study_id).curve
        link = self._settings.link(revision.study_id)
        delivered = [earlier for earlier in self._ledger.revisions(entry.study) if earlier.delivered]
        report = result_report(revision, curve, link, replaces=delivered[-1] if delivered else None)
        picture = result_picture(revision, curve, pixels_of, link)
        return [report, picture]

    def _send(self, results: list[Dataset], destination: Peer) -> bool:
        """Store results with C-STORE. Returns whether the report went too: some archives keep only images."""
        with associated(
            self._settings, destination, SecondaryCaptureImageStorage, optional=[ComprehensiveSRStorage]
        ) as association:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            for result in results:
                if result.SOPClassUID not in accepted:
                    continue
                status = association.send_c_store(result).get("Status")
                if status not in _STORED:
                    answer = "no answer" if status is None else f"status 0x{status:04X}"
                    raise Unavailable(f"{destination.ae_title} did not store a result ({answer})")
        return ComprehensiveSRStorage in accepted

    def _fail(self, entry: PacsStudy, why: str, for_good: bool) -> None:
        """Record a failed attempt. If another may help, it comes after a delay that doubles each time."""
        if for_good:
            self._give_up(entry, why)
        elif entry.attempts >= self._settings.max_attempts:
            self._give_up(entry, f"gave up after {self._settings.max_attempts} attempts: {why}")
        else:
            doublings = min(entry.attempts - 1, _MAX_DOUBLINGS)
            delay = min(self._settings.retry_seconds * 2**doublings, MAX_RETRY_SECONDS)
            self._ledger.finish(entry, State.WAITING, f"to try again: {why}", delay)
            log.warning("a study will be tried again in %g s; `endorank pacs status` says why", delay)

    def _give_up(self, entry: PacsStudy, why: str) -> None:
        self._ledger.finish(entry, State.FAILED, why)
        log.error("a study failed; `endorank pacs status` says why")
