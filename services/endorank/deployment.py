"""The application's graph: the same on a laptop, under Compose and on Kubernetes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ray import serve

from endorank.cluster.calls import call
from endorank.errors import NotReady, Unavailable
from endorank.gateway.deployment import GatewayDeployment
from endorank.platform.deployment import CampaignDeployment
from endorank.scoring.deployment import ScoringDeployment
from endorank.selection.deployment import SelectionDeployment
from endorank.training.deployment import TrainingDeployment
from endorank.web.deployment import WebDeployment

_OPTIONS: dict[str, Any] = {
    # Replicas that held a small machine's CPUs would keep Ray Train waiting forever.
    "ray_actor_options": {"num_cpus": 0},
    "logging_config": {"log_level": "ERROR", "enable_access_log": False},
    "graceful_shutdown_wait_loop_s": 0.2,
    "graceful_shutdown_timeout_s": 60,
    "health_check_period_s": 5,
}


def _bound(deployment: Any, *arguments: object) -> serve.Application:
    return deployment.options(**_OPTIONS).bind(*arguments)


parts = [_bound(part) for part in (ScoringDeployment, SelectionDeployment, TrainingDeployment)]
doors = [_bound(door, *parts) for door in (GatewayDeployment, WebDeployment)]
application = _bound(CampaignDeployment, *parts, *doors)


@contextmanager
def running() -> Iterator[None]:
    """Run the application on the current Ray cluster, for the length of the block."""
    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    serve.start(proxy_location="Disabled", logging_config={"log_level": "ERROR"})
    try:
        serve.run(application, name="endorank", route_prefix=None)
    except RuntimeError as error:
        raise NotReady("the services did not start; the log above has the cause") from error
    try:
        yield
    finally:
        # Serve stops all replicas at once, but open streams need scoring until they have drained.
        for door in ("gateway", "web"):
            with suppress(Unavailable):
                call(serve.get_deployment_handle(door, "endorank").drain)
        serve.delete("endorank")
