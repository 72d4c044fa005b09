"""The list of studies, one study, and two together. Ids travel in queries, where any character is safe."""

import asyncio
from collections.abc import Callable
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic_core import to_json

from endorank.callers import caller_is_waiting
from endorank.errors import InvalidInput, NotFound
from endorank.platform import Platform
from endorank.studies.change import is_reversed
from endorank.studies.export import curve_csv, summary_csv
from endorank.studies.messages import StudyInfo
from endorank.studies.wording import change_in_words
from endorank.web.plots import plot
from endorank.web.rendering import current_user, fragment, page
from endorank.web.views import Views

PAGE_SIZE = 25


def routes(platform: Platform) -> APIRouter:
    router = APIRouter()
    studies = platform.studies
    stored = studies.stored
    curve_views = Views()
    frame_views = Views()

    @router.get("/studies")
    def studies_page(search: str = "", start: str = "") -> Response:
        listing = stored.page(search, PAGE_SIZE, start, current_user().name)
        return page("studies", listing=listing, search=search, start=start)

    @router.get("/studies/{study_id:path}")
    def study_page(study_id: str, id: str = "") -> Response:
        return page("study", info=stored.info(study_id or id))

    @router.get("/change")
    def change_page(before: str, after: str) -> Response:
        if before == after:
            raise InvalidInput("choose two different studies")
        earlier = stored.info(before)
        later = stored.info(after)
        if is_reversed(earlier, later):
            earlier, later = later, earlier
        days_tell_order = is_reversed(later, earlier)
        return page("change", before=earlier, after=later, by_day=days_tell_order)

    def same_study(study: str, number: int | None) -> StudyInfo:
        """A page that was left open must not show the study that has since been given its id."""
        info = stored.info(study)
        if number not in (None, info.study_number):
            raise NotFound("the study was deleted")
        return info

    @router.get("/api/studies/curve")
    def curve(study: str, number: int | None = None, known_frames: int | None = None) -> Response:
        """The study's plot, or null if the study is still open and has not grown."""
        info = same_study(study, number)
        if not info.complete and info.frames_received == known_frames:
            return _json(None)
        with curve_views.viewer(current_user().name, study) as viewer:
            return _json(plot(studies.get(study, viewer)))

    @router.get("/api/studies/frame")
    def study_frame(study: str, index: int, number: int | None = None) -> Response:
        same_study(study, number)
        with frame_views.viewer(current_user().name, study) as viewer:
            key = stored.frame_key(study, index, viewer)
        file = platform.frames.file(key)
        return Response(file.data, media_type=file.media_type)

    @router.get("/api/studies/heat")
    def heat_map(study: str, index: int, number: int | None = None, model: str | None = None) -> Response:
        same_study(study, number)
        with frame_views.viewer(current_user().name, study) as viewer:
            png = studies.heat_map(study, index, model, viewer).png
        return Response(png, media_type="image/png")

    @router.get("/api/studies/csv")
    def export(study: str, number: int | None = None, summary: bool = False) -> Response:
        same_study(study, number)
        found = studies.get(study, current_user().name, "exported study")
        facts = found.info.study_id, found.info.complete
        text = summary_csv(found.curve, *facts) if summary else curve_csv(found.curve, {}, *facts)
        name = f"{study}-summary" if summary else study
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}.csv"
        return Response(text.encode("utf-8-sig"), 200, {"content-disposition": disposition}, "text/csv")

    @router.get("/api/change")
    async def change(before: str, after: str, request: Request) -> Response:
        return await _while_connected(request, lambda: compared(before, after))

    def compared(before: str, after: str) -> Response:
        model_ids = {stored.info(study_id).model_id for study_id in (before, after)}
        # Studies that share a model keep it, so that the figures are those of their own pages.
        shared = model_ids.pop() if len(model_ids) == 1 else None
        found = studies.compare(before, after, shared, current_user().name)
        headline, notes = change_in_words(found)
        html = fragment("change_summary", headline=headline, notes=notes, model_id=found.after.curve.model_id)
        return _json({"plots": [plot(found.before), plot(found.after)], "html": html})

    return router


async def _while_connected(request: Request, work: Callable[[], Response]) -> Response:
    """Do slow work in a thread, and let it stop if the browser leaves."""

    async def leaving() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    left = asyncio.create_task(leaving())
    caller_is_waiting.set(lambda: not left.done())
    try:
        return await run_in_threadpool(work)
    finally:
        left.cancel()


def _json(value: object) -> Response:
    """A JSON reply. FastAPI's own encoder would visit each of a long study's numbers in Python."""
    return Response(to_json(value), media_type="application/json")
