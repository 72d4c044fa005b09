"""Stands before every request: checks its origin, session, role and size, and explains failures."""

import asyncio
import logging
import time
import uuid
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from endorank import errors
from endorank.access.refusals import NOBODY, Refusals
from endorank.access.roles import Permission
from endorank.access.sessions import Sessions
from endorank.links import pages_url, with_query
from endorank.settings import Settings
from endorank.telemetry import request_id
from endorank.web.rendering import page, sentence, visitor

log = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 256 * 2**20
MAX_OTHER_BYTES = 16 * 2**10

_OPEN = {"healthz", "static", "sign-in"}  # the areas that need no session
# By area. Whatever is not listed is for admins; None is for any user.
_NEEDS: dict[str, Permission | None] = {
    "": None,
    "session": None,
    "sign-out": None,
    "compare": Permission.LABEL,
    "grade": Permission.LABEL,
    "questions": Permission.LABEL,
    "studies": Permission.READ,
    "change": Permission.READ,
    "upload": Permission.SEND,
}
STATUSES = {
    errors.InvalidInput: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.NotReady: 409,
    errors.Overloaded: 503,
    errors.Unavailable: 503,
    errors.Abandoned: 503,
    errors.TimedOut: 504,
    errors.Full: 507,
    errors.Damaged: 500,
}
_HEADERS = {
    "content-security-policy": "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "endorank-reply": "yes",  # tells our replies from a proxy's own
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def cookie_name(settings: Settings) -> str:
    """The name of the session's cookie. It holds the port, since services on one machine share cookies."""
    prefix = "__Host-" if is_secure(settings) else ""
    return f"{prefix}endorank-{settings.web_port}"


def is_secure(settings: Settings) -> bool:
    return bool(settings.tls_cert) or pages_url(settings).startswith("https:")


def refusal(request: Request, status: int, message: str, objection: str | None = None) -> Response:
    """The reply to a request that failed: JSON for a script, else the sign-in page or an error page."""
    if request.scope["path"].startswith("/api/"):
        texts = {"error": message, "objection": objection}
        return JSONResponse({name: sentence(text) for name, text in texts.items() if text}, status)
    if status == 401:
        wanted = request.scope["raw_path"]
        if query := request.scope["query_string"]:
            wanted += b"?" + query
        return RedirectResponse(with_query("/sign-in", next=wanted), 303)
    return page("error", status=status, message=message)


class Guard:
    """Checks each request before its route runs, and adds the security headers to each reply.

    It is middleware, since FastAPI reads a request's body before it runs any dependency.
    """

    def __init__(self, app: ASGIApp, sessions: Sessions, refusals: Refusals, settings: Settings) -> None:
        self._app = app
        self._sessions = sessions
        self._refusals = refusals
        self._cookie = cookie_name(settings)
        self._public_host = urlsplit(pages_url(settings)).netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        began = time.monotonic()
        status = 0  # until the reply begins
        area = _area(scope["path"])
        reference = uuid.uuid4().hex[:12]
        request_id.set(reference)
        visitor.set(None)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                caching = "no-cache" if area == "static" else "no-store"
                MutableHeaders(scope=message).update(
                    _HEADERS | {"cache-control": caching, "request-id": reference}
                )
            await send(message)

        try:
            if request.method not in ("GET", "HEAD"):
                self._check_origin(request)
            if area not in _OPEN:
                await self._admit(request, _NEEDS.get(area, Permission.MANAGE))
            _check_size(request, MAX_UPLOAD_BYTES if area == "upload" else MAX_OTHER_BYTES)
            await self._app(scope, receive, send_with_headers)
        except errors.EndorankError as error:
            await self._note_refusal(error, request, area)
            objection = error.objection if isinstance(error, errors.NotReady) else None
            response = refusal(request, STATUSES[type(error)], str(error), objection)
            await response(scope, receive, send_with_headers)
        except Exception:
            log.exception("a request failed")
            message = f"internal error; the service's log has it as request {reference}"
            if not status:
                await refusal(request, 500, message)(scope, receive, send_with_headers)
        finally:
            fields = {"status": status, "seconds": round(time.monotonic() - began, 3)}
            log.info(getattr(scope.get("route"), "name", "request"), extra={"fields": fields})

    async def _note_refusal(self, error: errors.EndorankError, request: Request, area: str) -> None:
        if isinstance(error, errors.Forbidden):
            found = visitor.get()
            self._refusals.forbidden(found.user.name if found else NOBODY, "a page")
        gave_a_secret = area == "sign-in" or self._cookie in request.cookies
        if isinstance(error, errors.Unauthenticated) and gave_a_secret:
            with self._refusals.wrong_secret() as penalty:
                await asyncio.sleep(penalty)

    def _check_origin(self, request: Request) -> None:
        """Refuse a write from another site. Browsers name each write's origin, and no page can forge it."""
        _, _, host = request.headers.get("origin", "").partition("://")
        if not host or host not in (request.headers.get("host"), self._public_host):
            raise errors.Forbidden("the request did not come from one of these pages")

    async def _admit(self, request: Request, permission: Permission | None) -> None:
        found = await run_in_threadpool(self._sessions.visitor, request.cookies.get(self._cookie, ""))
        # On a shared computer, a page left open must not act for whoever signed in next.
        if request.headers.get("endorank-visitor", found.tag) != found.tag:
            raise errors.Unauthenticated("someone else has signed in on this browser")
        visitor.set(found)
        if permission:
            found.user.require(permission)


def _area(path: str) -> str:
    """The first part of a path, after any /api."""
    area, _, _ = path.removeprefix("/api/").removeprefix("/").partition("/")
    return area


def _check_size(request: Request, limit: int) -> None:
    """Refuse a body that is too long, or of no stated length. The server reads no more than is stated."""
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > limit:
        raise errors.InvalidInput(f"a request must state its length, which can be {limit:,} bytes at most")
