"""Compare and Grade. A frame is known here only by its question and its side."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Body, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from endorank.campaign.campaign import current_plan
from endorank.errors import Conflict, InvalidInput, NotFound
from endorank.labelling.messages import Answer, Kind, Lease, Rules
from endorank.labelling.queue import MAX_LEASED
from endorank.platform import Platform
from endorank.values import explain
from endorank.web.guard import STATUSES
from endorank.web.rendering import current_user, page, sentence

MAYO = [  # each grade's name and signs
    ("Normal or inactive", "Vessels are clearly visible."),
    ("Mild", "Erythema, decreased vascular pattern, mild friability."),
    ("Moderate", "Marked erythema, absent vascular pattern, friability, erosions."),
    ("Severe", "Spontaneous bleeding, ulceration."),
]


def routes(platform: Platform) -> APIRouter:
    router = APIRouter()
    queue = platform.queue

    @router.get("/compare")
    def compare_page() -> Response:
        return page("compare")

    @router.get("/grade")
    def grade_page() -> Response:
        top = (current_plan(platform.database) or Rules()).top_grade
        if top == len(MAYO) - 1 and not platform.pool.is_plain():
            return page("grade", scale="Mayo endoscopic subscore", rubric=MAYO)
        names = {0: "Least severe", top: "Most severe"}
        rubric = [(names.get(grade, ""), "") for grade in range(top + 1)]
        return page("grade", scale=f"Grade from 0 to {top}", rubric=rubric)

    @router.post("/api/questions/lease")
    def lease(kind: Kind) -> Lease:
        return queue.lease(current_user().name, kind, MAX_LEASED)

    @router.get("/api/questions/{question_id}/frames/{side}")
    def question_frame(question_id: int, side: int) -> Response:
        keys = queue.keys(question_id, current_user().name)
        if side not in range(len(keys)):
            raise NotFound("the question has no such frame")
        file = platform.frames.file(keys[side])
        return Response(file.data, media_type=file.media_type)

    @router.post("/api/questions/{question_id}/answer")
    def answer(question_id: int, given: Annotated[dict[str, object], Body()]) -> Response:
        rater = current_user().name
        return _receipt(question_id, lambda: queue.answer(question_id, rater, Answer.model_validate(given)))

    @router.post("/api/questions/{question_id}/undo")
    def undo(question_id: int) -> Response:
        return _receipt(question_id, lambda: queue.undo(question_id, current_user().name))

    return router


def _receipt(question_id: int, store: Callable[[], None]) -> Response:
    """Store an answer or an undo, and say that it is dealt with: stored, or else refused for good.

    A page keeps each until it has its receipt, whatever other replies it gets.
    """
    try:
        store()
    except ValidationError as error:
        return JSONResponse({"receipt": question_id, "error": sentence(explain(error))}, 400)
    except (InvalidInput, NotFound, Conflict) as error:
        return JSONResponse({"receipt": question_id, "error": sentence(str(error))}, STATUSES[type(error)])
    return JSONResponse({"receipt": question_id})
