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
    """Train a job's model, unless it has one already, and return the model's id. Blocks until then."""
    jobs = Jobs(open_objects(settings))
    if model_id := jobs.model_id(job_id):
        return model_id
    jobs.discard(job_id, "error")
    scaling = _scaling(settings)

    # Checkpoints go to the object store, so Ray's own run folder holds nothing worth keeping.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        trainer = _trainer(job_id, settings, scaling, scratch)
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
            kinds = ", ".join(type(failure).__name__ for failure in error.worker_failures.values())
            cause = _reported_error(jobs, job_id) or f"{kinds} in a worker"
            raise NotReady(f"training failed {RESTARTS + 1} times: {cause}") from error

    if model_id := jobs.model_id(job_id):
        return model_id
    raise NotReady(_reported_error(jobs, job_id) or "training ended without a model")


def _reported_error(jobs: Jobs, job_id: str) -> str | None:
    """The message that a worker left when it gave up, if any did."""
    message = jobs.read(job_id, "error")
    return message.decode() if message else None


def _trainer(
    job_id: str, settings: Settings, scaling: ray.train.ScalingConfig, scratch: str
) -> DataParallelTrainer:
    """A Ray trainer whose workers each run the job."""
    shared = settings.without_secrets()  # a worker takes those from its own environment
    failures = ray.train.FailureConfig(  # type: ignore[call-arg]  # typed as its older self
        max_failures=RESTARTS, controller_failure_limit=settings.training_placement_retries
    )
    return DataParallelTrainer(
        lambda: _work(job_id, Settings(**shared), scratch),
        backend_config=_SharedDevices(),
        scaling_config=scaling,
        run_config=ray.train.RunConfig(
            name=uuid.uuid4().hex,  # a name used before would resume that run
            storage_path=scratch,
            failure_config=failures,
        ),
    )


def _scaling(settings: Settings) -> ray.train.ScalingConfig:
    """How many workers to start, and with what resources."""
    workers = settings.training_workers
    resources = settings.training_resources or _share_of_a_node(workers)
    return ray.train.ScalingConfig(
        num_workers=workers, resources_per_worker=resources, use_gpu="GPU" in resources
    )


def _share_of_a_node(workers: int) -> dict[str, float]:
    """One worker's share of the largest node's processors, and a GPU if that node has any."""
    nodes = [node["Resources"] for node in ray.nodes()]
    largest = max(nodes, key=lambda resources: resources.get("CPU", 0))
    cpus = largest.get("CPU", 1)
    # Ray allows a fraction of a processor only below one.
    share = {"CPU": cpus // workers if cpus >= workers else cpus / workers}
    if largest.get("GPU"):
        share["GPU"] = 1
    return share


class _SharedDevicesBackend(Backend):
    """A backend that only shows each worker its neighbours' GPUs, which NCCL needs."""

    share_cuda_visible_devices = True


class _SharedDevices(BackendConfig):
    """Stands in for TorchTrainer's backend, whose rendezvous listens on every interface."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedDevicesBackend


def _work(job_id: str, settings: Settings, scratch: str) -> None:
    """What each worker runs. An error that the user should see is left with the job."""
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
    """Join the workers in a torch process group, which listens on the node's own address only."""
    import torch
    import torch.distributed as distributed
    from ray.train.torch import get_device

    context = ray.train.get_context()
    rank = context.get_world_rank()
    workers = context.get_world_size()
    device = get_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if workers == 1:
        yield
        return

    host = ray.util.get_node_ip_address()
    _use_interface_of(host)
    proposal = _meeting_point(host, scratch) if rank == 0 else None
    meeting_point = ray.train.collective.broadcast_from_rank_zero(proposal)
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, meeting_point, rank=rank, world_size=workers)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def _use_interface_of(host: str) -> None:
    """Make Gloo and NCCL use the network interface that has this address."""
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == host for entry in entries):
            os.environ["GLOO_SOCKET_IFNAME"] = interface
            os.environ["NCCL_SOCKET_IFNAME"] = interface


def _meeting_point(host: str, scratch: str) -> str:
    """The URL at which the workers find each other: a file on one machine, else a free TCP port.

    The file is preferred because torch's TCP rendezvous listens everywhere, and asks the DNS about its peers.
    """
    if is_loopback(host):
        return f"file://{scratch}/{uuid.uuid4().hex}"
    with socket.create_server((host, 0)) as probe:
        free_port = probe.getsockname()[1]
    return f"tcp://{address(host, free_port)}"
