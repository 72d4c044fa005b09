"""The pages as a Ray Serve deployment."""

import asyncio

from ray import serve

from endorank.cluster.calls import Handle
from endorank.platform.deployment import connected_platform
from endorank.web.server import WebServer


@serve.deployment(name="web", max_replicas_per_node=1)
class WebDeployment:
    async def __init__(self, *parts: Handle) -> None:  # type: ignore[misc]
        self._server = await asyncio.to_thread(lambda: WebServer(connected_platform(*parts)))

    async def check_health(self) -> None:
        self._server.check_running()

    async def drain(self) -> None:
        if hasattr(self, "_server"):  # Serve also finalises a replica that failed to start
            await asyncio.to_thread(self._server.stop)

    __del__ = drain
