"""Stands before every call: checks its token, its role and its room, and turns failures into status codes."""

import logging
import time
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import grpc

from endorank.access.refusals import MAX_PENALISED, Refusals
from endorank.access.roles import Permission, User
from endorank.access.users import Users
from endorank.callers import caller_is_waiting
from endorank.errors import EndorankError, Forbidden, Unauthenticated
from endorank.limits import Limit
from endorank.telemetry import measure, request_id
from endorank.wire import STATUS_CODES

log = logging.getLogger(__name__)

# Each kind of call has places of its own, so that none can crowd out another.
USERS_CALLS = 64
ADMINS_CALLS = 64
SPARE_THREADS = 16  # for health checks, and to refuse what finds no place
RECHECK_SECONDS = 1.0

# Probes cannot carry a token, and learn only whether the service is up.
_OPEN = "/grpc.health.v1.Health/Check"
_STREAM_STUDY = "/endorank.v1.StudyService/StreamStudy"
# The first match counts. Whatever is not listed is for admins; None is for any user.
_NEEDS: dict[str, Permission | None] = {
    "/grpc.": None,
    _STREAM_STUDY: Permission.SEND,
    "/endorank.v1.StudyService/AddMarks": Permission.SEND,
    "/endorank.v1.StudyService/DeleteStudy": Permission.SEND,
    "/endorank.v1.StudyService/": Permission.READ,
    "/endorank.v1.LabellingService/LeaseQuestions": Permission.LABEL,
    "/endorank.v1.LabellingService/SubmitAnswer": Permission.LABEL,
    "/endorank.v1.LabellingService/UndoAnswer": Permission.LABEL,
}
# gRPC allows 8 KiB of metadata, and sends each byte outside ASCII as three.
_MAX_DETAILS_BYTES = 2400


class Caller:
    """The user whose token opened a call."""

    def __init__(self, users: Users, token: str) -> None:
        self._users = users
        self._token = token
        self.user = users.authenticate(token)

    def check_again(self) -> None:
        """Raises if the token has been revoked, or has expired, since the call began."""
        self._users.authenticate(self._token)


current_caller: ContextVar[Caller] = ContextVar("current_caller")


def caller() -> str:
    """The name of the user whose call this thread is serving."""
    return current_caller.get().user.name


class Guard(grpc.ServerInterceptor):
    """Wraps each method's handler in the checks, the log line and the metrics that every call gets."""

    def __init__(self, users: Users, refusals: Refusals, max_streams: int) -> None:
        self.threads_needed = max_streams + USERS_CALLS + ADMINS_CALLS + MAX_PENALISED + SPARE_THREADS
        self._users = users
        self._refusals = refusals
        self._streams = Limit(max_streams, "streams are open")
        self._users_calls = Limit(USERS_CALLS, "calls are under way")
        self._admins_calls = Limit(ADMINS_CALLS, "calls of admins are under way")

    def intercept_service(self, continuation: Callable[..., Any], handler_call_details: Any) -> Any:
        handler = continuation(handler_call_details)
        method = handler_call_details.method
        if handler is None or method == _OPEN:
            return handler
        requests = "stream" if handler.request_streaming else "unary"
        responses = "stream" if handler.response_streaming else "unary"
        serve = getattr(handler, f"{requests}_{responses}")

        def once(request: Any, context: grpc.ServicerContext) -> Any:
            with self._guarded(method, context):
                return serve(request, context)

        def streamed(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            with self._guarded(method, context):
                yield from _while_valid(serve(request, context), current_caller.get())

        wrap = getattr(grpc, f"{requests}_{responses}_rpc_method_handler")
        behaviour = streamed if handler.response_streaming else once
        return wrap(behaviour, handler.request_deserializer, handler.response_serializer)

    @contextmanager
    def _guarded(self, method: str, context: grpc.ServicerContext) -> Iterator[None]:
        """Admit a call, run the block as its body, and end the call with the status of any failure."""
        began = time.monotonic()
        name = method.rsplit("/")[-1]
        reference = uuid.uuid4().hex[:12]
        request_id.set(reference)
        caller_is_waiting.set(context.is_active)
        context.set_trailing_metadata((("request-id", reference),))
        code = grpc.StatusCode.CANCELLED  # unless the call comes to an end of its own
        try:
            user = self._authenticate(context)
            with self._counting_if_forbidden(user, name):
                _check_role(user, method)
                with self._place(user, method):
                    yield
            code = grpc.StatusCode.OK
        except grpc.RpcError:
            context.abort(code, "the client went away")
        except EndorankError as error:
            code = STATUS_CODES[type(error)]
            details = str(error).encode(errors="replace")[:_MAX_DETAILS_BYTES]
            context.abort(code, details.decode(errors="ignore"))
        except Exception:
            log.exception("%s failed", name)
            code = grpc.StatusCode.INTERNAL
            context.abort(code, f"internal error; the service's log has it as request {reference}")
        finally:
            seconds = time.monotonic() - began
            measure("calls", method=name, code=code.name)
            measure("call_seconds", seconds, method=name)
            log.info(name, extra={"fields": {"code": code.name, "seconds": round(seconds, 3)}})

    def _authenticate(self, context: grpc.ServicerContext) -> User:
        """Check the call's token, and make its user this thread's caller."""
        try:
            current_caller.set(Caller(self._users, _bearer_token(context)))
        except Unauthenticated:
            with self._refusals.wrong_secret() as penalty:
                time.sleep(penalty)
            raise
        return current_caller.get().user

    @contextmanager
    def _counting_if_forbidden(self, user: User, name: str) -> Iterator[None]:
        try:
            yield
        except Forbidden:
            self._refusals.forbidden(user.name, name)
            raise

    def _place(self, user: User, method: str) -> AbstractContextManager[None]:
        """A place under the limit for this kind of call."""
        if method == _STREAM_STUDY:
            return self._streams.place()
        if user.may(Permission.MANAGE):
            return self._admins_calls.place()
        return self._users_calls.place()


def _bearer_token(context: grpc.ServicerContext) -> str:
    """The token in a call's metadata; empty if it has none."""
    authorization = dict(context.invocation_metadata()).get("authorization", "")
    scheme, _, token = str(authorization).partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def _check_role(user: User, method: str) -> None:
    matches = (permission for prefix, permission in _NEEDS.items() if method.startswith(prefix))
    needed = next(matches, Permission.MANAGE)
    if needed is not None:
        user.require(needed)


def _while_valid(responses: Iterator[Any], caller: Caller) -> Iterator[Any]:
    """Pass on a call's responses for as long as its token stands."""
    checked = time.monotonic()
    try:
        for response in responses:
            if time.monotonic() - checked > RECHECK_SECONDS:
                caller.check_again()
                checked = time.monotonic()
            yield response
    finally:
        if isinstance(responses, Generator):
            responses.close()
