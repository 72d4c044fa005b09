"""Scoring as a Ray Serve deployment."""

import asyncio

import psutil
from ray import serve

from endorank.cluster.calls import Handle, call
from endorank.cluster.replica import prepare_replica
from endorank.frames.decoding import Pixels
from endorank.ranker.model import ModelStore
from endorank.scoring.scores import Heat, Scores
from endorank.store.objects import open_objects


@serve.deployment(name="scoring", max_ongoing_requests=128)
class ScoringDeployment:
    def __init__(self) -> None:
        import torch  # here, so that this module's other users do not pay for it

        from endorank.scoring.service import ScoringService

        settings = prepare_replica()
        # Ray allows a replica as many threads as it reserves CPUs, and on one machine it reserves none.
        torch.set_num_threads(settings.scoring_threads or psutil.cpu_count(logical=False) or 1)
        self._service = ScoringService(ModelStore(open_objects(settings)))

    async def score(self, model_id: str, frames: list[Pixels], live: bool) -> Scores:
        if self._service.is_loaded(model_id):
            results = self._service.submit(model_id, frames, live=live)
        else:
            results = await asyncio.to_thread(self._service.submit, model_id, frames, live=live)
        return Scores.join(await asyncio.gather(*map(asyncio.wrap_future, results)))

    async def heat_map(self, model_id: str, frame: Pixels) -> Heat:
        return await asyncio.to_thread(self._service.heat_map, model_id, frame)

    async def prepare(self, model_id: str) -> None:
        await asyncio.to_thread(self._service.prepare, model_id)

    async def check_health(self) -> None:
        if not self._service.batcher.healthy():
            raise RuntimeError("the batcher has stopped")


class RemoteScoring:
    """The `ScoringBackend` that calls the scoring deployment."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __call__(self, model_id: str, frames: list[Pixels], *, live: bool) -> Scores:
        return call(self._handle.score, model_id, frames, live)

    def heat_map(self, model_id: str, frame: Pixels) -> Heat:
        return call(self._handle.heat_map, model_id, frame)

    def prepare(self, model_id: str) -> None:
        call(self._handle.prepare, model_id)
