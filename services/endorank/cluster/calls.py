"""A blocking call to another deployment, which fails with our own errors."""

from typing import Any, TypeAlias

from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from endorank.errors import EndorankError, Unavailable

Handle: TypeAlias = "DeploymentHandle[Any]"

TIMEOUT_SECONDS = 900  # the paper preset on a CPU takes minutes to work through a full queue


def call(method: Any, *arguments: object) -> Any:
    response = method.remote(*arguments)
    try:
        return response.result(timeout_s=TIMEOUT_SECONDS)
    except RayTaskError as error:
        # Ray's wrapper has the traceback in its message.
        if isinstance(error.cause, EndorankError):
            raise error.cause from error
        raise RuntimeError("a deployment failed") from error
    except (RayError, RayServeException, TimeoutError) as error:
        response.cancel()
        raise Unavailable(f"{method.deployment_name} is not available") from error
