"""Training as a Ray Serve deployment: runs one job at a time on Ray Train."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from ray import serve

from endorank.cluster.calls import Handle, call
from endorank.cluster.replica import prepare_replica
from endorank.training.launcher import launch

POLL_SECONDS = 1.0


@serve.deployment(name="training")
class TrainingDeployment:
    """Runs one job at a time. Progress and cancellation go through `Jobs`, so they outlive this replica."""

    def __init__(self) -> None:
        self._settings = prepare_replica()
        self._one_at_a_time = ThreadPoolExecutor(1)
        self._running: dict[str, Future[str]] = {}

    async def run(self, job_id: str) -> str | None:
        """Starts the job unless it is running. None until it ends; then its model's id, or its error."""
        if job_id not in self._running:
            self._running[job_id] = self._one_at_a_time.submit(launch, job_id, self._settings)
        if not self._running[job_id].done():
            return None
        return self._running.pop(job_id).result()


class RemoteTrainer:
    """The `Trainer` that has the training deployment run a job, and polls until it ends."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __call__(self, job_id: str) -> str:
        while (model_id := call(self._handle.run, job_id)) is None:
            time.sleep(POLL_SECONDS)
        return model_id
