"""One method for each call of endorank.v1."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

from google.protobuf.message import Message

from endorank.access.events import AuditEvent, Erased
from endorank.campaign.messages import Standing
from endorank.campaign.plan import Plan
from endorank.client.channel import credentials, explained, open_channel
from endorank.client.upload import Upload
from endorank.errors import Overloaded, TimedOut, Unavailable
from endorank.frames.capture import Capture
from endorank.frames.decoding import MAX_BYTES
from endorank.frames.masks import Mask
from endorank.labelling.messages import (
    Answer,
    AnswerRecord,
    AnswersImported,
    Imported,
    Kind,
    Lease,
    PoolImage,
    PoolSize,
)
from endorank.registry.messages import ModelInfo
from endorank.settings import Settings, address
from endorank.studies.messages import Change, FrameResult, Start, Study, StudyInfo, StudyPage
from endorank.v1 import (
    admin_pb2,
    admin_pb2_grpc,
    campaign_pb2,
    campaign_pb2_grpc,
    labelling_pb2,
    labelling_pb2_grpc,
    models_pb2,
    models_pb2_grpc,
    studies_pb2,
    studies_pb2_grpc,
)
from endorank.wire import decode, encode

IMAGES_PER_CALL = 32


class Client:
    """Failures are raised as the classes of `endorank.errors`.

    The server, the token and the TLS files default to the ENDORANK_* settings. Once it has reached
    the server, a stream rides out an outage of up to `patience_seconds`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        patience_seconds: float = 120,
        settings: Settings | None = None,
    ) -> None:
        settings = settings or Settings()
        self.server = server or settings.server or address("127.0.0.1", settings.port)
        self._patience_seconds, self._reached = patience_seconds, False
        self._metadata = credentials(token, self.server, settings)
        self._channel = open_channel(self.server, settings)
        self._studies = studies_pb2_grpc.StudyServiceStub(self._channel)
        self._labelling = labelling_pb2_grpc.LabellingServiceStub(self._channel)
        self._campaign = campaign_pb2_grpc.CampaignServiceStub(self._channel)
        self._models = models_pb2_grpc.ModelServiceStub(self._channel)
        self._admin = admin_pb2_grpc.AdminServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    # Studies

    def stream_study(
        self,
        study_id: str,
        captures: Iterable[Capture],
        *,
        patient_id: str | None = None,
        day: int | None = None,
        on_frame: Callable[[FrameResult], object] | None = None,
    ) -> Study:
        """Send frames as `captures` yields them, and return the finished study. Reconnects by itself."""
        upload = Upload(Start(study_id=study_id, patient_id=patient_id, day=day), captures)
        while True:
            try:
                return self._stream_once(upload, on_frame)
            except Exception as error:
                if upload.source_error:
                    raise upload.source_error from None
                if not self._may_pass(error):
                    raise
                if isinstance(error, TimedOut):  # `captures` may have paused, so the server closed the stream
                    upload.wait_for_more()
                waited = upload.note_failure()
                if waited >= self._patience_seconds:
                    raise
                time.sleep(min(0.1 + waited / 2, 3))

    def _stream_once(self, upload: Upload, on_frame: Callable[[FrameResult], object] | None) -> Study:
        for response in self._stream(self._studies.StreamStudy, upload.requests()):
            if response.HasField("started"):
                upload.note_start(response.started.study_number)
            elif response.HasField("frame"):
                upload.acknowledge()
                if on_frame:
                    on_frame(decode(FrameResult, response.frame))
            else:
                study = decode(Study, response.study)
        return study

    def _may_pass(self, error: Exception) -> bool:
        """A server that was never reached is more likely a wrong address than an outage."""
        return isinstance(error, Overloaded | TimedOut) or (isinstance(error, Unavailable) and self._reached)

    def study(self, study_id: str) -> Study:
        return decode(
            Study, self._call(self._studies.GetStudy, studies_pb2.GetStudyRequest(study_id=study_id)).study
        )

    def studies(self, search: str = "") -> Iterator[StudyInfo]:
        """Newest first."""
        request = studies_pb2.ListStudiesRequest(search=search, page_size=500)
        while True:
            page = decode(StudyPage, self._call(self._studies.ListStudies, request))
            yield from page.studies
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def frame_png(self, study_id: str, index: int) -> bytes:
        return self._call(
            self._studies.GetFrame, studies_pb2.GetFrameRequest(study_id=study_id, index=index)
        ).png

    def rescore(self, study_id: str, model_id: str | None = None) -> Study:
        request = studies_pb2.RescoreStudyRequest(study_id=study_id, model_id=model_id)
        return decode(Study, self._call(self._studies.RescoreStudy, request).study)

    def compare(self, before: str, after: str, model_id: str | None = None) -> Change:
        request = studies_pb2.CompareStudiesRequest(
            before_study_id=before, after_study_id=after, model_id=model_id
        )
        return decode(Change, self._call(self._studies.CompareStudies, request))

    def served_model_id(self) -> str:
        return self._call(self._studies.GetServedModel, studies_pb2.GetServedModelRequest()).model_id

    def serves_plain_images(self) -> bool:
        """Whether the served model is for plain images, which are neither cropped nor judged."""
        return self._call(self._studies.GetServedModel, studies_pb2.GetServedModelRequest()).plain_images

    def masks(self) -> tuple[Mask, ...]:
        return tuple(
            decode(Mask, mask)
            for mask in self._call(self._studies.GetMasks, studies_pb2.GetMasksRequest()).masks
        )

    def delete_study(self, study_id: str) -> None:
        self._call(self._studies.DeleteStudy, studies_pb2.DeleteStudyRequest(study_id=study_id))

    # Labelling

    def lease(self, kind: Kind = Kind.PAIR, count: int = 1) -> Lease:
        request = encode(labelling_pb2.LeaseQuestionsRequest, kind=kind, count=count)
        return decode(Lease, self._call(self._labelling.LeaseQuestions, request))

    def answer(self, question_id: int, answer: Answer) -> None:
        self._call(
            self._labelling.SubmitAnswer,
            encode(labelling_pb2.SubmitAnswerRequest, question_id=question_id, answer=answer),
        )

    def undo(self, question_id: int) -> None:
        self._call(self._labelling.UndoAnswer, labelling_pb2.UndoAnswerRequest(question_id=question_id))

    def export_answers(self, kind: Kind = Kind.PAIR) -> list[AnswerRecord]:
        pages = self._stream(
            self._labelling.ExportAnswers, encode(labelling_pb2.ExportAnswersRequest, kind=kind)
        )
        return [decode(AnswerRecord, record) for page in pages for record in page.records]

    def import_answers(
        self,
        records: list[AnswerRecord],
        *,
        source: str = "",
        force: bool = False,
        former_keys: Mapping[str, str] | None = None,
    ) -> AnswersImported:
        """With a `source`, such as a file's name, the records replace those that came under that name before."""
        request = encode(labelling_pb2.ImportAnswersRequest, records=records, source=source, force=force)
        request.former_keys.update(former_keys or {})
        return decode(AnswersImported, self._call(self._labelling.ImportAnswers, request))

    # The campaign

    def import_frames(
        self, images: Iterable[PoolImage], *, plain_images: bool = False, max_per_patient: int = 0
    ) -> Iterator[Imported]:
        """One result for each image, in order. Images are sent as the results are read."""
        for batch in _within_limit(images):
            request = encode(
                campaign_pb2.ImportFramesRequest,
                images=batch,
                plain_images=plain_images,
                max_per_patient=max_per_patient,
            )
            yield from (
                decode(Imported, result)
                for result in self._call(self._campaign.ImportFrames, request).results
            )

    def import_study(self, study_id: str, *, max_per_patient: int = 0) -> list[Imported]:
        request = campaign_pb2.ImportStudyRequest(study_id=study_id, max_per_patient=max_per_patient)
        return [
            decode(Imported, result) for result in self._call(self._campaign.ImportStudy, request).results
        ]

    def pool_size(self) -> PoolSize:
        response = self._call(self._campaign.GetPoolSize, campaign_pb2.GetPoolSizeRequest())
        return decode(PoolSize, response.pool)

    def start_campaign(self, plan: Plan) -> Standing:
        return decode(
            Standing,
            self._call(
                self._campaign.StartCampaign, encode(campaign_pb2.StartCampaignRequest, plan=plan)
            ).standing,
        )

    def campaign(self) -> Standing:
        return decode(
            Standing, self._call(self._campaign.GetCampaign, campaign_pb2.GetCampaignRequest()).standing
        )

    def next_round(self, *, force: bool = False) -> Standing:
        """Returns once training is asked for; follow it with `campaign`."""
        return decode(
            Standing,
            self._call(self._campaign.NextRound, campaign_pb2.NextRoundRequest(force=force)).standing,
        )

    def cancel_training(self) -> Standing:
        return decode(
            Standing, self._call(self._campaign.CancelTraining, campaign_pb2.CancelTrainingRequest()).standing
        )

    # Models

    def models(self) -> list[ModelInfo]:
        return [
            decode(ModelInfo, model)
            for model in self._call(self._models.ListModels, models_pb2.ListModelsRequest()).models
        ]

    def promote(self, model_id: str, *, force: bool = False) -> ModelInfo:
        return decode(
            ModelInfo,
            self._call(
                self._models.PromoteModel, models_pb2.PromoteModelRequest(model_id=model_id, force=force)
            ).model,
        )

    def roll_back(self) -> ModelInfo:
        return decode(
            ModelInfo, self._call(self._models.RollBackModel, models_pb2.RollBackModelRequest()).model
        )

    def calibrate(self, model_id: str) -> ModelInfo:
        return decode(
            ModelInfo,
            self._call(
                self._models.CalibrateModel, models_pb2.CalibrateModelRequest(model_id=model_id)
            ).model,
        )

    # Administration

    def audit_events(self, after_id: int = 0) -> Iterator[AuditEvent]:
        pages = self._stream(self._admin.ListAuditEvents, admin_pb2.ListAuditEventsRequest(after_id=after_id))
        return (decode(AuditEvent, event) for page in pages for event in page.events)

    def delete_patient(self, patient_id: str) -> Erased:
        return decode(
            Erased,
            self._call(self._admin.DeletePatient, admin_pb2.DeletePatientRequest(patient_id=patient_id)),
        )

    def delete_patientless_study(self, study_id: str) -> Erased:
        """Like `delete_patient`, for a study that was sent with no patient id."""
        return decode(
            Erased, self._call(self._admin.DeletePatient, admin_pb2.DeletePatientRequest(study_id=study_id))
        )

    def _call(self, method: Any, request: Message) -> Any:
        with explained(self.server):
            response = method(request, metadata=self._metadata)
        self._reached = True
        return response

    def _stream(self, method: Any, request: Message | Iterator[Message]) -> Iterator[Any]:
        call = method(request, metadata=self._metadata)
        try:
            with explained(self.server):
                for response in call:
                    self._reached = True
                    yield response
        finally:
            call.cancel()


def _within_limit(images: Iterable[PoolImage]) -> Iterator[list[PoolImage]]:
    batch: list[PoolImage] = []
    for image in images:
        if len(batch) == IMAGES_PER_CALL or (
            batch and sum(len(one.image) for one in [*batch, image]) > MAX_BYTES
        ):
            yield batch
            batch = []
        batch.append(image.model_copy(update={"image": image.image[: MAX_BYTES + 1]}))
    if batch:
        yield batch
