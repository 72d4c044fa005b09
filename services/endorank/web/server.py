"""Our own HTTP server, for the gateway's reasons: Serve's ingress would not follow our settings."""

import math
import ssl
import threading
import time
from contextlib import suppress

import uvicorn

from endorank.access.refusals import Refusals
from endorank.errors import NotReady
from endorank.platform import Platform
from endorank.settings import address
from endorank.web.app import build_app


class WebServer:
    """Serves the pages from a thread. It listens from the moment it is made."""

    def __init__(self, platform: Platform) -> None:
        settings = platform.settings
        settings.check_exposure()
        self._where = address(settings.host, settings.web_port)
        self._refusals = Refusals(platform.database)
        config = uvicorn.Config(
            build_app(platform, self._refusals),
            host=settings.host,
            port=settings.web_port,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
            # Addresses hold the ids of studies, and the guard writes a log without them.
            access_log=False,
            log_config=None,
            log_level="critical",
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=math.ceil(settings.drain_seconds),
        )
        try:
            config.load()
        except ssl.SSLError:
            raise NotReady("the TLS certificate and key are not a pair") from None
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        self._thread.start()
        while not self._server.started:
            self.check_running()
            time.sleep(0.02)

    def check_running(self) -> None:
        if not self._thread.is_alive():
            raise NotReady(f"cannot serve the pages on {self._where}; is the port in use?")

    def stop(self) -> None:
        """Refuses new requests at once, and gives open ones time to finish."""
        self._server.should_exit = True
        self._thread.join()
        self._refusals.close()

    def _run(self) -> None:
        with suppress(SystemExit):  # how uvicorn says that it cannot listen
            self._server.run()
