"""The gateway as a Ray Serve deployment."""

import asyncio

from ray import serve

from endorank.cluster.calls import Handle
from endorank.gateway.server import Gateway
from endorank.platform.deployment import connected_platform


@serve.deployment(name="gateway", max_replicas_per_node=1)
class GatewayDeployment:
    async def __init__(self, *parts: Handle) -> None:  # type: ignore[misc]
        # In a thread: calls through a handle block, which they must not do in the replica's loop.
        self._gateway = await asyncio.to_thread(lambda: Gateway(connected_platform(*parts)))

    async def drain(self) -> None:
        if hasattr(self, "_gateway"):  # Serve also finalises a replica that failed to start
            await asyncio.to_thread(self._gateway.stop)

    __del__ = drain
