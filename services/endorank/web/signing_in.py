"""Signing in and out. A form's answer names the page to go to."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from endorank.access.sessions import Sessions
from endorank.settings import Settings
from endorank.web.guard import cookie_name, is_secure
from endorank.web.rendering import current_user, page, sections

# Browsers read //host and /\host as other sites, and drop tabs and line ends before they do.
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


def routes(sessions: Sessions, settings: Settings) -> APIRouter:
    router = APIRouter()
    cookie = cookie_name(settings)
    secure = is_secure(settings)

    @router.get("/")
    def home() -> Response:
        return RedirectResponse(f"/{sections(current_user())[0]}", 303)

    @router.get("/sign-in")
    def sign_in_page(next: str = "/") -> Response:
        return page("sign_in", next=next)

    @router.post("/api/sign-in")
    def sign_in(
        request: Request, secret: Annotated[str, Form()], next: Annotated[str, Form()] = "/"
    ) -> Response:
        _, _, secret = secret.strip().rpartition("#")  # a whole link may be pasted
        session = sessions.start(secret)
        sessions.end(request.cookies.get(cookie, ""))
        response = JSONResponse({"location": next if _OWN_PATH.fullmatch(next) else "/"})
        # Lax, so that a link from the PACS opens its study.
        response.set_cookie(cookie, session, httponly=True, samesite="lax", secure=secure)
        return response

    @router.get("/api/session")
    def session() -> None:
        """Open pages ask this every few seconds. The guard refuses it once their session has ended."""

    @router.post("/api/sign-out")
    def sign_out(request: Request) -> Response:
        sessions.end(request.cookies[cookie])
        response = JSONResponse({"location": "/sign-in"})
        response.delete_cookie(cookie, secure=secure)
        return response

    return router
