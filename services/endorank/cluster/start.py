"""A private Ray cluster that stays on loopback, calls nobody, and leaves no process behind."""

import logging
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from endorank.settings import Settings

# Ray reads these when it is imported, so nothing may import it before `ray_cluster` runs.
ANY_CLUSTER = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
    "AWS_EC2_METADATA_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENCV_FOR_THREADS_NUM": "1",  # as in the commands
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or Ray uploads the working folder, patients' images and all
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH": str(2**31 - 1),  # the features of a whole pool
    # By default Serve does each of these ten times a second, in every process, which a small machine feels.
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.3",
    "RAY_SERVE_METRICS_EXPORT_INTERVAL_MS": "2000",
    "RAY_worker_niceness": "0",  # Ray's default puts scoring behind everything else on the machine
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # scoring shares a lone GPU with training
}
PRIVATE_CLUSTER = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_DEDUP_LOGS": "0"}


@contextmanager
def ray_cluster(settings: Settings, address: str | None = None, *, show_logs: bool = False) -> Iterator[None]:
    """Join the cluster at `address`, or else start one. SIGTERM leaves the block as Ctrl-C does."""
    if "ray" in sys.modules and not address:
        raise RuntimeError("Ray was imported before its settings were made, so it would listen everywhere")
    os.environ.update(ANY_CLUSTER)
    with ExitStack() as stack:
        if address:
            import ray

            stack.callback(ray.shutdown)
            ray.init(address, logging_level=logging.WARNING, log_to_driver=show_logs)
        else:
            _start_private(stack, settings, show_logs)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        yield


def _start_private(stack: ExitStack, settings: Settings, show_logs: bool) -> None:
    os.environ.update(PRIVATE_CLUSTER, ENDORANK_HOME=str(settings.home))
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))  # set it yourself to read the metrics
    os.environ.setdefault("PYTHONWARNINGS", "ignore::DeprecationWarning")  # Serve warns about its own calls
    import ray

    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True))
    stack.callback(_stop, set(psutil.Process().children(recursive=True)))
    # Unless it finds this file in its home, Ray asks the clouds' metadata addresses where it runs.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    home = str(Path.home())
    os.environ["HOME"] = folder
    try:
        ray.init(
            "local",
            include_dashboard=False,
            _node_ip_address="127.0.0.1",
            _metrics_export_port=settings.metrics_port,
            _temp_dir=folder,
            object_store_memory=2**28,  # frames and weights do not pass through it
            logging_level=logging.ERROR,
            log_to_driver=show_logs,
            runtime_env={
                "env_vars": {"HOME": home},
                "worker_process_setup_hook": f"{__name__}.confine_worker",
            },
        )
    finally:
        os.environ["HOME"] = home


def confine_worker() -> None:
    """Make Serve bind a replica's own gRPC port to loopback. It has no setting for that."""
    from ray._common import tls_utils

    add_port = tls_utils.add_port_to_grpc_server
    tls_utils.add_port_to_grpc_server = lambda server, address: add_port(
        server, address.replace("[::]", "127.0.0.1")
    )
    if "ray.serve._private.replica" in sys.modules:
        raise RuntimeError("Serve was imported before its port could be confined to loopback")


def _stop(not_ours: set[psutil.Process]) -> None:
    """Shut Ray down, and kill whatever it leaves of the processes that it started."""
    import ray

    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
    # Listed first: once the raylet is gone, its workers are no longer our descendants.
    started = set(psutil.Process().children(recursive=True)) - not_ours
    ray.shutdown()
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(started, timeout=3)
    for number, handler in handlers.items():
        signal.signal(number, handler)
