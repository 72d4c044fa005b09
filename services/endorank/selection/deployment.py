"""Selection as a Ray Serve deployment."""

import asyncio

from ray import serve

from endorank.cluster.calls import Handle, call
from endorank.selection.pairing import Offer, Pairs
from endorank.selection.settings import Selection
from endorank.selection.strategies import Beliefs, select


@serve.deployment(name="selection")
class SelectionDeployment:
    async def select(
        self, selection: Selection, offer: Offer, beliefs: Beliefs | None, count: int, seed: list[int]
    ) -> Pairs:
        return await asyncio.to_thread(select, selection, offer, beliefs, count, seed)


class RemoteSelector:
    """The `Selector` that calls the selection deployment."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __call__(
        self, selection: Selection, offer: Offer, beliefs: Beliefs | None, count: int, seed: list[int]
    ) -> Pairs:
        return call(self._handle.select, selection, offer, beliefs, count, seed)
