"""Takes each due study from the spool to the platform and back to the PACS. Every step can be repeated."""

import fcntl
import logging
import time
from collections.abc import Callable
from typing import NoReturn

from pydicom.uid import ComprehensiveSRStorage, SecondaryCaptureImageStorage

from endorank.client import Client
from endorank.errors import EndorankError, InvalidInput, NotReady, Unavailable
from endorank.frames.cleaning import stored_pixels
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import associated
from endorank.pacs.receiver import Receiver
from endorank.pacs.records import PacsStudy, Revision, State
from endorank.pacs.results import result_picture, result_report
from endorank.pacs.revisions import Reviser
from endorank.pacs.settings import PacsSettings, Peer
from endorank.pacs.spool import Spool

MAX_RETRY_SECONDS = 3600
_STORED = (0x0000, 0xB000, 0xB006, 0xB007)  # success, and the warnings

log = logging.getLogger(__name__)


class Bridge:
    def __init__(self, settings: PacsSettings) -> None:
        self._settings, self._ledger, self._spool = settings, Ledger(settings.state), Spool(settings.state)

    def run(self, on_listening: Callable[[], object]) -> NoReturn:
        with (self._settings.state / "bridge.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotReady(f"another bridge is using {self._settings.state}") from None
            self._spool.drop_unfinished()
            with Receiver(self._settings, self._ledger, self._spool).listening():
                on_listening()
                self._warn_of_unreachable_peers()
                while True:
                    try:
                        with self._ledger.working():
                            if entry := self._ledger.take_due():
                                self._attempt(entry)
                    except Unavailable as error:  # of the ledger; senders are being told the same
                        log.error("%s", error)
                        time.sleep(self._settings.retry_seconds)
                    time.sleep(0.25)

    def _warn_of_unreachable_peers(self) -> None:
        """Or a wrong setting would show only once the first study is due."""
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

    def _attempt(self, entry: PacsStudy) -> None:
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
        with Client(self._settings.server, patience_seconds=self._settings.retry_seconds) as client:
            reviser = Reviser(entry, self._settings, self._ledger, self._spool, client)
            revision = reviser.current()
            reviser.drop_all_but(revision)
            if revision is None:
                return reviser.why_nothing_is_scored()
            if not revision.delivered:
                if not self._settings.destination:
                    return f"revision {revision.number} scored; no destination is set"
                if not self._deliver(entry, revision, client, self._settings.destination):
                    return f"revision {revision.number} sent as a picture; the PACS does not accept reports"
        return f"revision {revision.number} sent"

    def _deliver(self, entry: PacsStudy, revision: Revision, client: Client, destination: Peer) -> bool:
        """Returns whether the report was sent too: some archives keep only images."""
        curve, link = client.study(revision.study_id).curve, self._settings.link(revision.study_id)
        earlier = [one for one in self._ledger.revisions(entry.study) if one.delivered]
        results = (
            result_report(revision, curve, link, replaces=earlier[-1] if earlier else None),
            result_picture(
                revision,
                curve,
                lambda frame: stored_pixels(client.frame_png(revision.study_id, frame.index)),
                link,
            ),
        )
        with associated(
            self._settings, destination, SecondaryCaptureImageStorage, optional=[ComprehensiveSRStorage]
        ) as association:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            for result in (one for one in results if one.SOPClassUID in accepted):
                if (status := association.send_c_store(result).get("Status")) not in _STORED:
                    answer = "no answer" if status is None else f"status 0x{status:04X}"
                    raise Unavailable(f"{destination.ae_title} did not store a result ({answer})")
        self._ledger.save(entry.study, revision.changed(delivered=True))
        return ComprehensiveSRStorage in accepted

    def _fail(self, entry: PacsStudy, why: str, for_good: bool) -> None:
        if for_good or entry.attempts >= self._settings.max_attempts:
            why = why if for_good else f"gave up after {self._settings.max_attempts} attempts: {why}"
            self._ledger.finish(entry, State.FAILED, why)
            log.error("a study failed; `endorank pacs status` says why")
        else:
            delay = min(self._settings.retry_seconds * 2 ** min(entry.attempts - 1, 30), MAX_RETRY_SECONDS)
            self._ledger.finish(entry, State.WAITING, f"to try again: {why}", delay)
            log.warning("a study will be tried again in %g s; `endorank pacs status` says why", delay)
