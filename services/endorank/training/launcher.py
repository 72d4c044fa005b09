"""Runs a job on Ray Train, which places the workers and restarts them when one dies."""

import os
import socket
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import ray
import ray.train
import ray.train.collective
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer  # has no shorter path

from endorank.errors import EndorankError, NotReady, Unavailable
from endorank.settings import Settings, address, is_loopback
from endorank.store.objects import open_objects
from endorank.training.jobs import Jobs

RESTARTS = 3


def launch(job_id: str, settings: Settings) -> str:
    """Blocks until the job has a model, and returns its id."""
    jobs = Jobs(open_objects(settings))
    if model_id := jobs.model_id(job_id):
        return model_id
    jobs.discard(job_id, "error")
    scaling, shared = _scaling(settings), settings.without_secrets()
    # Checkpoints go to the object store, so Ray's own run folder holds nothing worth keeping.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trainer = DataParallelTrainer(
            lambda: _work(job_id, Settings(**shared), scratch),
            backend_config=_SharedDevices(),
            scaling_config=scaling,
            run_config=ray.train.RunConfig(
                name=uuid.uuid4().hex,  # a name used before would resume that run
                storage_path=scratch,
                failure_config=ray.train.FailureConfig(  # type: ignore[call-arg]  # typed as its older self
                    max_failures=RESTARTS, controller_failure_limit=settings.training_placement_retries
                ),
            ),
        )
        try:
            trainer.fit()
        except SystemExit:
            raise KeyboardInterrupt from None  # Ray Train answers Ctrl-C by exiting as if all were well
        except ray.train.ControllerError as error:
            raise NotReady(
                f"training could not get {scaling.num_workers} workers with {scaling.resources_per_worker} each; "
                "free them, or lower ENDORANK_TRAINING_WORKERS or ENDORANK_TRAINING_RESOURCES"
            ) from error
        except ray.train.WorkerGroupError as error:
            causes = (type(failure).__name__ for failure in error.worker_failures.values())
            cause = (jobs.read(job_id, "error") or b"").decode() or f"{', '.join(causes)} in a worker"
            raise NotReady(f"training failed {RESTARTS + 1} times: {cause}") from error
    if model_id := jobs.model_id(job_id):
        return model_id
    raise NotReady((jobs.read(job_id, "error") or b"training ended without a model").decode())


def _scaling(settings: Settings) -> ray.train.ScalingConfig:
    """Unless told otherwise, the workers divide one machine's processors, and take a GPU each if there are any."""
    workers = settings.training_workers
    node = max((one["Resources"] for one in ray.nodes()), key=lambda resources: resources.get("CPU", 0))
    cpus = node.get("CPU", 1)
    share = {"CPU": cpus // workers or cpus / workers}
    resources = settings.training_resources or share | ({"GPU": 1} if node.get("GPU") else {})
    return ray.train.ScalingConfig(
        num_workers=workers, resources_per_worker=resources, use_gpu="GPU" in resources
    )


class _SharedDevicesBackend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see its neighbours' GPUs


class _SharedDevices(BackendConfig):
    """Stands in for TorchTrainer's backend, whose rendezvous listens on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedDevicesBackend


def _work(job_id: str, settings: Settings, scratch: str) -> None:
    from endorank.training.worker import run_job  # torch, which only the workers need

    os.nice(10)  # live streams on the same machine come first
    with _process_group(scratch):
        try:
            run_job(job_id, settings)
        except EndorankError as error:
            Jobs(open_objects(settings)).write(job_id, "error", str(error).encode())
            if isinstance(error, Unavailable):
                raise  # worth a restart


@contextmanager
def _process_group(scratch: str) -> Iterator[None]:
    """Joins the workers, listening on the node's own address only."""
    import torch
    import torch.distributed as distributed
    from ray.train.torch import get_device

    context, device = ray.train.get_context(), get_device()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if workers == 1:
        yield
        return
    host = ray.util.get_node_ip_address()
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == host for entry in entries):
            os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = interface
    meeting = ray.train.collective.broadcast_from_rank_zero(
        _meeting_point(host, scratch) if rank == 0 else None
    )
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", meeting, rank=rank, world_size=workers
    )
    try:
        yield
    finally:
        distributed.destroy_process_group()


def _meeting_point(host: str, scratch: str) -> str:
    """On one machine, a file: torch's TCP rendezvous listens everywhere, and asks the DNS about its peers."""
    if is_loopback(host):
        return f"file://{scratch}/{uuid.uuid4().hex}"
    with socket.create_server((host, 0)) as probe:
        return f"tcp://{address(host, probe.getsockname()[1])}"
