"""A new study from still images."""

from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from natsort import natsorted, ns
from pydantic import ValidationError

from endorank.batches import batched
from endorank.errors import InvalidInput
from endorank.frames.capture import Capture
from endorank.frames.decoding import MAX_BYTES
from endorank.links import study_path
from endorank.platform import Platform
from endorank.scoring.scores import FRAMES_PER_CALL
from endorank.studies.messages import Start
from endorank.values import explain
from endorank.web.guard import MAX_UPLOAD_BYTES
from endorank.web.rendering import current_user, page


def routes(platform: Platform) -> APIRouter:
    router = APIRouter()

    @router.get("/upload")
    def upload_page() -> Response:
        return page("upload", max_bytes=MAX_UPLOAD_BYTES)

    @router.post("/api/upload")
    def upload(
        images: list[UploadFile],
        study_id: Annotated[str, Form()],
        patient_id: Annotated[str, Form()] = "",
        day: Annotated[int | None, Form()] = None,
    ) -> dict[str, str]:
        """Score images as a study, in the order of their names, which are not kept. A repeat resumes it."""
        try:
            start = Start(study_id=study_id, patient_id=patient_id.strip() or None, day=day)
        except ValidationError as error:
            raise InvalidInput(explain(error)) from None
        intake = platform.studies.open(start, current_user().name)
        ordered = natsorted(images, key=lambda image: image.filename or "", alg=ns.IGNORECASE | ns.PATH)
        for batch in batched(enumerate(ordered), FRAMES_PER_CALL):
            intake.add([Capture(index=at, image=image.file.read(MAX_BYTES + 1)) for at, image in batch])
        intake.finish(len(ordered))
        return {"location": study_path(platform.studies.stored.info(study_id).study_id)}

    return router
