"""Keeps the standard health service true."""

import logging
import threading
from contextlib import suppress

from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse

from endorank.errors import EndorankError, Full, NotReady
from endorank.platform import Platform
from endorank.store.objects import LAYOUT
from endorank.store.room import check_room
from endorank.telemetry import measure

log = logging.getLogger(__name__)

CHECK_SECONDS = 3.0
MAX_SILENCE_SECONDS = 15.0
_PROBE_BYTES = 8192  # a full disk still takes an empty object


class Health:
    """Probes the service's parts every few seconds, and reports to gRPC's health service."""

    def __init__(self, platform: Platform, services: list[str]) -> None:
        self.servicer = HealthServicer()
        self._platform = platform
        self._services = ["", *services]  # the empty name stands for the whole server
        self._stopped = threading.Event()
        self._served: str | None = None
        self._was_full = False
        self._check()
        threading.Thread(target=self._watch, name="health", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self.servicer.enter_graceful_shutdown()

    def _watch(self) -> None:
        while not self._stopped.wait(CHECK_SECONDS):
            self._check()

    def _check(self) -> None:
        """Probe once, and report. A probe that hangs counts as failed until it returns."""
        hung = threading.Timer(MAX_SILENCE_SECONDS, lambda: self._report(healthy=False))
        hung.daemon = True
        hung.start()
        try:
            self._probe()
        except Exception as error:
            log.warning("unhealthy: %s", error if isinstance(error, EndorankError) else type(error).__name__)
            self._report(healthy=False)
        else:
            self._report(healthy=True)
        finally:
            hung.cancel()

    def _probe(self) -> None:
        """Try the object store, the database, and scoring, whose served model this also keeps loaded."""
        self._probe_storage()
        with suppress(NotReady):
            served = self._platform.registry.served_id()
            self._platform.scoring.prepare(served)
            if self._served not in (None, served):
                measure("served_model", 0, model=str(self._served))
            measure("served_model", 1, model=served)
            self._served = served

    def _probe_storage(self) -> None:
        """Write an object. A full store is not unhealthy: callers must get through, to read and to delete."""
        is_full = False
        try:
            check_room(self._platform.settings)
            self._platform.objects.put(f"{LAYOUT}/health", bytes(_PROBE_BYTES))
        except Full as error:
            is_full = True
            if not self._was_full:
                log.warning("%s", error)
        self._was_full = is_full
        measure("storage_full", int(is_full))

    def _report(self, healthy: bool) -> None:
        status = HealthCheckResponse.SERVING if healthy else HealthCheckResponse.NOT_SERVING
        for service in self._services:
            self.servicer.set(service, status)
