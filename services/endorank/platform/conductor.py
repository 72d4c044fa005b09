"""Does the slow work that no caller waits for."""

import logging
import threading

from endorank.campaign.erasure import finish_erasures
from endorank.errors import Unavailable
from endorank.platform.parts import Platform

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


class Conductor:
    """Finds its work in the database, so after a restart it goes on where it was."""

    def __init__(self, platform: Platform) -> None:
        self._platform, self._stopped = platform, threading.Event()
        threading.Thread(target=self._run, name="conductor", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        erasures_done = False
        while not self._stopped.wait(POLL_SECONDS):
            try:
                if not erasures_done:  # any that a crash cut short
                    finish_erasures(self._platform.database, self._platform.objects)
                    erasures_done = True
                self._platform.campaign.work()
            except Exception as error:
                log.warning("the campaign waits", exc_info=not isinstance(error, Unavailable))
                self._stopped.wait(10 * POLL_SECONDS)
