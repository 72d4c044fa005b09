"""The list of studies, one study, and two together. Ids travel in queries, where any character is safe."""

from urllib.parse import quote

from fastapi import APIRouter, Response
from pydantic_core import to_json

from endorank.access.audit import record
from endorank.errors import InvalidInput
from endorank.platform import Platform
from endorank.studies.export import curve_csv
from endorank.web.plots import plot
from endorank.web.rendering import current_user, fragment, page
from endorank.web.views import Views

PAGE_SIZE = 25


def routes(platform: Platform) -> APIRouter:
    router, studies, records = APIRouter(), platform.studies, platform.studies.records
    curve_views, frame_views = Views(), Views()

    @router.get("/studies")
    def studies_page(search: str = "", start: str = "") -> Response:
        return page(
            "studies", listing=records.page(search.strip(), PAGE_SIZE, start), search=search, start=start
        )

    @router.get("/studies/{study_id:path}")
    def study_page(study_id: str, id: str = "") -> Response:
        return page("study", info=records.info(study_id or id))

    @router.get("/change")
    def change_page(before: str, after: str) -> Response:
        if before == after:
            raise InvalidInput("choose two different studies")
        return page("change", before=records.info(before), after=records.info(after))

    @router.get("/api/studies/curve")
    def curve(study: str, known_frames: int | None = None) -> Response:
        """Null if the study is still open and has not grown."""
        info = records.info(study)
        if not info.complete and info.frames_received == known_frames:
            return _json(None)
        with curve_views.viewer(current_user().name, study) as viewer:
            return _json(plot(studies.get(study, viewer)))

    @router.get("/api/studies/frame")
    def study_frame(study: str, index: int) -> Response:
        with frame_views.viewer(current_user().name, study) as viewer:
            key = records.frame_key(study, index, viewer)
        return Response(platform.frames.png(key), media_type="image/png")

    @router.get("/api/studies/csv")
    def export(study: str) -> Response:
        text = curve_csv(studies.get(study, viewer=None).curve, {})
        with platform.database.write() as sql:
            record(sql, current_user().name, "exported study", study)
        disposition = f"attachment; filename*=UTF-8''{quote(study, safe='')}.csv"
        return Response(text.encode("utf-8-sig"), 200, {"content-disposition": disposition}, "text/csv")

    @router.get("/api/change")
    def change(before: str, after: str) -> Response:
        was, now = (records.info(study_id).model_id for study_id in (before, after))
        # Studies that share a model keep it, so that the figures are those of their own pages.
        found = studies.compare(before, after, was if was == now else None, current_user().name)
        return _json(
            {
                "plots": [plot(found.before), plot(found.after)],
                "html": fragment("change_summary", change=found),
            }
        )

    return router


def _json(value: object) -> Response:
    """FastAPI's own encoder would visit each of a long study's numbers in Python."""
    return Response(to_json(value), media_type="application/json")
