"""Every route, behind the guard."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from endorank.access.refusals import Refusals
from endorank.access.sessions import Sessions
from endorank.platform import Platform
from endorank.web import campaign, labelling, signing_in, studies, upload
from endorank.web.guard import Guard, refusal


def build_app(platform: Platform, refusals: Refusals) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    sessions = Sessions(platform.database)
    app.add_middleware(Guard, sessions=sessions, refusals=refusals, settings=platform.settings)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    app.include_router(signing_in.routes(sessions, platform.settings))
    for module in (labelling, studies, upload, campaign):
        app.include_router(module.routes(platform))

    @app.get("/healthz")
    def health() -> Response:
        with platform.database.read():
            return Response("ok", media_type="text/plain")

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        message = "there is no page at this address" if error.status_code == 404 else error.detail
        return refusal(request, error.status_code, message)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> Response:
        """Name the wrong fields. FastAPI's own answer would quote the input, which may be a token."""
        problems = [f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()]
        return refusal(request, 400, "; ".join(problems))

    return app
