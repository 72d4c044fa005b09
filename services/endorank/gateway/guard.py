"""Stands before every call: checks its token and role, and turns failures into status codes."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import grpc

from endorank.access.roles import Permission, User
from endorank.access.users import Users
from endorank.errors import EndorankError
from endorank.telemetry import measure, request_id
from endorank.wire import STATUS_CODES

log = logging.getLogger(__name__)

calling_user: ContextVar[User] = ContextVar("caller")

# Probes cannot carry a token, and learn only whether the service is up.
_OPEN = "/grpc.health.v1.Health/Check"
# The first match counts. Whatever is not listed is for admins; None is for any user.
_NEEDS: dict[str, Permission | None] = {
    "/grpc.": None,
    "/endorank.v1.StudyService/StreamStudy": Permission.SEND,
    "/endorank.v1.StudyService/DeleteStudy": Permission.SEND,
    "/endorank.v1.StudyService/": Permission.READ,
    "/endorank.v1.LabellingService/LeaseQuestions": Permission.LABEL,
    "/endorank.v1.LabellingService/SubmitAnswer": Permission.LABEL,
    "/endorank.v1.LabellingService/UndoAnswer": Permission.LABEL,
}


def caller() -> str:
    """The name of the user whose call this thread is serving."""
    return calling_user.get().name


class Guard(grpc.ServerInterceptor):
    def __init__(self, users: Users) -> None:
        self._users = users

    def intercept_service(self, continuation: Callable[..., Any], handler_call_details: Any) -> Any:
        handler, method = continuation(handler_call_details), handler_call_details.method
        if handler is None or method == _OPEN:
            return handler
        shape = "_".join(
            "stream" if x else "unary" for x in (handler.request_streaming, handler.response_streaming)
        )
        serve = getattr(handler, shape)

        def once(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guarded(method, context):
                return serve(request, context)

        def streamed(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._guarded(method, context):
                yield from serve(request, context)

        wrap = getattr(grpc, f"{shape}_rpc_method_handler")
        return wrap(
            streamed if handler.response_streaming else once,
            handler.request_deserializer,
            handler.response_serializer,
        )

    @contextmanager
    def _guarded(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        began, code, name = time.monotonic(), grpc.StatusCode.CANCELLED, method.rsplit("/")[-1]
        request_id.set(request := uuid.uuid4().hex[:12])
        context.set_trailing_metadata((("request-id", request),))
        try:
            self._admit(method, context)
            yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:
            context.abort(code, "the client went away")
        except EndorankError as error:
            # gRPC allows 8 KiB of metadata, and sends each byte outside ASCII as three.
            context.abort(
                code := STATUS_CODES[type(error)],
                str(error).encode(errors="replace")[:2400].decode(errors="ignore"),
            )
        except Exception:
            log.exception("%s failed", name)
            context.abort(
                code := grpc.StatusCode.INTERNAL,
                f"internal error; the service's log has it as request {request}",
            )
        finally:
            seconds = time.monotonic() - began
            measure("calls", method=name, code=code.name)
            measure("call_seconds", seconds, method=name)
            log.info(name, extra={"fields": {"code": code.name, "seconds": round(seconds, 3)}})

    def _admit(self, method: str, context: grpc.ServicerContext) -> None:
        scheme, _, token = str(dict(context.invocation_metadata()).get("authorization", "")).partition(" ")
        user = self._users.authenticate(token.strip() if scheme.lower() == "bearer" else "")
        if permission := next(
            (need for prefix, need in _NEEDS.items() if method.startswith(prefix)), Permission.MANAGE
        ):
            user.require(permission)
        calling_user.set(user)
