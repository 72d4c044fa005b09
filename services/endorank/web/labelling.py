"""Compare and Grade. A frame is known here only by its question and its side."""

from fastapi import APIRouter, Response

from endorank.campaign.campaign import current_plan
from endorank.errors import NotFound
from endorank.labelling.queue import MAX_LEASED
from endorank.labelling.values import Answer, Kind, Lease, Rules
from endorank.platform import Platform
from endorank.web.rendering import current_user, page

MAYO = [
    ("Normal or inactive", "Vessels are clearly visible."),
    ("Mild", "Erythema, decreased vascular pattern, mild friability."),
    ("Moderate", "Marked erythema, absent vascular pattern, friability, erosions."),
    ("Severe", "Spontaneous bleeding, ulceration."),
]


def routes(platform: Platform) -> APIRouter:
    router, queue = APIRouter(), platform.queue

    @router.get("/compare")
    def compare_page() -> Response:
        return page("compare")

    @router.get("/grade")
    def grade_page() -> Response:
        top = (current_plan(platform.database) or Rules()).top_grade
        if top == len(MAYO) - 1 and not platform.pool.is_plain():
            return page("grade", scale="Mayo endoscopic subscore", rubric=MAYO)
        rubric = [("Least severe", ""), *[("", "")] * (top - 1), ("Most severe", "")]
        return page("grade", scale=f"Grade from 0 to {top}", rubric=rubric)

    @router.post("/api/questions/lease")
    def lease(kind: Kind) -> Lease:
        return queue.lease(current_user().name, kind, MAX_LEASED)

    @router.get("/api/questions/{question_id}/frames/{side}")
    def question_frame(question_id: int, side: int) -> Response:
        keys = queue.keys(question_id, current_user().name)
        if side not in range(len(keys)):
            raise NotFound("the question has no such frame")
        return Response(platform.frames.png(keys[side]), media_type="image/png")

    @router.post("/api/questions/{question_id}/answer")
    def answer(question_id: int, given: Answer) -> None:
        queue.answer(question_id, current_user().name, given)

    @router.post("/api/questions/{question_id}/undo")
    def undo(question_id: int) -> None:
        queue.undo(question_id, current_user().name)

    return router
