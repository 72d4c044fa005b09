"""Does the slow work that no caller waits for."""

import logging
import threading
from collections.abc import Callable

from endorank.errors import Unavailable
from endorank.platform.parts import Platform

log = logging.getLogger(__name__)

CAMPAIGN_SECONDS = 0.5
CHORE_SECONDS = 5.0


class Conductor:
    """Repeats the campaign's work and the chores in the background.

    It finds its work in the database, so after a restart it goes on where it was.
    """

    def __init__(self, platform: Platform) -> None:
        self._stopped = threading.Event()
        self._repeat("the campaign", platform.campaign.work, CAMPAIGN_SECONDS)
        # Made early, since a store that has filled up could not take it when it is needed.
        self._repeat("the key of the digests", lambda: platform.digests.key, CHORE_SECONDS)
        self._repeat("deletion", platform.eraser.finish_overdue, CHORE_SECONDS)
        self._repeat("tidying up after an import", platform.pool.release_stale_claims, CHORE_SECONDS)
        self._repeat("summarising studies", platform.studies.summarise_outdated, CHORE_SECONDS)
        self._repeat("retention", platform.studies.retention.expire_overdue, CHORE_SECONDS)

    def stop(self) -> None:
        self._stopped.set()

    def _repeat(self, name: str, work: Callable[[], object], seconds: float) -> None:
        """Do work every few seconds, in a thread of its own, so that training holds up no deletion."""

        def run() -> None:
            pause = CAMPAIGN_SECONDS
            while not self._stopped.wait(pause):
                try:
                    work()
                    pause = seconds
                except Exception as error:
                    log.warning("%s waits", name, exc_info=not isinstance(error, Unavailable))
                    pause = CHORE_SECONDS

        threading.Thread(target=run, name=name, daemon=True).start()
