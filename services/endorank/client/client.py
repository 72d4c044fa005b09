"""One method for each call of endorank.v1."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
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
from endorank.studies.messages import Change, FrameResult, HeatMap, Mark, Start, Study, StudyInfo, StudyPage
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
STUDIES_PER_CALL = 500
_MIN_RETRY_SECONDS = 0.1
_MAX_RETRY_SECONDS = 3


class Client:
    """A connection to an endorank service. Close it when you are done, or use it in a `with` block.

    The server, the token and the TLS files default to the ENDORANK_* settings. Failures are raised as the
    classes of `endorank.errors`. Once it has reached the server, a stream rides out an outage of up to
    `patience_seconds`.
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
        self._patience_seconds = patience_seconds
        self._reached = False  # whether the server has ever answered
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
        """Close the connection."""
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
                time.sleep(min(_MIN_RETRY_SECONDS + waited / 2, _MAX_RETRY_SECONDS))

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
        """Whether trying again may help. A server that was never reached more likely has a wrong address."""
        return isinstance(error, Overloaded | TimedOut) or (isinstance(error, Unavailable) and self._reached)

    def study(self, study_id: str) -> Study:
        """A stored study, with its curve."""
        request = studies_pb2.GetStudyRequest(study_id=study_id)
        response = self._call(self._studies.GetStudy, request)
        return decode(Study, response.study)

    def studies(self, search: str = "") -> Iterator[StudyInfo]:
        """The studies whose own id or patient's id holds the search text, newest first."""
        request = studies_pb2.ListStudiesRequest(search=search, page_size=STUDIES_PER_CALL)
        while True:
            response = self._call(self._studies.ListStudies, request)
            page = decode(StudyPage, response)
            yield from page.studies
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def frame_png(self, study_id: str, index: int) -> bytes:
        """One cleaned frame of a study, as a PNG."""
        request = studies_pb2.GetFrameRequest(study_id=study_id, index=index)
        response = self._call(self._studies.GetFrame, request)
        return response.png

    def heat_map(self, study_id: str, index: int, model_id: str | None = None) -> HeatMap:
        """Which parts of a frame raised its score, by default under the study's own model."""
        request = studies_pb2.GetHeatMapRequest(study_id=study_id, index=index, model_id=model_id)
        return decode(HeatMap, self._call(self._studies.GetHeatMap, request))

    def add_marks(
        self, study_id: str, marks: Iterable[Mark] = (), *, undo: Iterable[int] = (), replace: bool = False
    ) -> Study:
        """Mark a study, and return it as it then reads. Asking twice changes nothing more.

        `undo` takes marks back by their numbers, and `replace` takes back all of this user's earlier ones.
        """
        request = encode(
            studies_pb2.AddMarksRequest, study_id=study_id, marks=marks, undo=undo, replace=replace
        )
        response = self._call(self._studies.AddMarks, request)
        return decode(Study, response.study)

    def rescore(self, study_id: str, model_id: str | None = None) -> Study:
        """Score a study's frames again, by default with its own model. The stored study does not change."""
        request = studies_pb2.RescoreStudyRequest(study_id=study_id, model_id=model_id)
        response = self._call(self._studies.RescoreStudy, request)
        return decode(Study, response.study)

    def compare(self, before: str, after: str, model_id: str | None = None) -> Change:
        """How a patient changed between two studies, both scored by one model: by default the served one."""
        request = studies_pb2.CompareStudiesRequest(
            before_study_id=before, after_study_id=after, model_id=model_id
        )
        response = self._call(self._studies.CompareStudies, request)
        return decode(Change, response)

    def served_model_id(self) -> str:
        """The id of the model that a new study would get."""
        response = self._call(self._studies.GetServedModel, studies_pb2.GetServedModelRequest())
        return response.model_id

    def serves_plain_images(self) -> bool:
        """Whether the served model is for plain images, which are neither cropped nor judged."""
        response = self._call(self._studies.GetServedModel, studies_pb2.GetServedModelRequest())
        return response.plain_images

    def masks(self) -> tuple[Mask, ...]:
        """What the service blanks in each picture. Whoever sends cleaned frames must blank it first."""
        response = self._call(self._studies.GetMasks, studies_pb2.GetMasksRequest())
        return tuple(decode(Mask, mask) for mask in response.masks)

    def delete_study(self, study_id: str) -> None:
        """Delete a study, and its frames unless another study or the pool has them."""
        request = studies_pb2.DeleteStudyRequest(study_id=study_id)
        self._call(self._studies.DeleteStudy, request)

    # Labelling

    def lease(self, kind: Kind = Kind.PAIR, count: int = 1) -> Lease:
        """Reserve up to `count` questions for this user, and get them with their images."""
        request = encode(labelling_pb2.LeaseQuestionsRequest, kind=kind, count=count)
        response = self._call(self._labelling.LeaseQuestions, request)
        return decode(Lease, response)

    def answer(self, question_id: int, answer: Answer) -> None:
        """Answer a leased question. Sending the same answer again does nothing."""
        request = encode(labelling_pb2.SubmitAnswerRequest, question_id=question_id, answer=answer)
        self._call(self._labelling.SubmitAnswer, request)

    def undo(self, question_id: int) -> None:
        """Take back this user's answer to a question, which is then leased to them again."""
        request = labelling_pb2.UndoAnswerRequest(question_id=question_id)
        self._call(self._labelling.UndoAnswer, request)

    def export_answers(self, kind: Kind = Kind.PAIR) -> list[AnswerRecord]:
        """Every comparison, or every grade, that has not been undone."""
        request = encode(labelling_pb2.ExportAnswersRequest, kind=kind)
        pages = self._stream(self._labelling.ExportAnswers, request)
        return [decode(AnswerRecord, record) for page in pages for record in page.records]

    def import_answers(
        self,
        records: list[AnswerRecord],
        *,
        source: str = "",
        force: bool = False,
        former_keys: Mapping[str, str] | None = None,
    ) -> AnswersImported:
        """Add answers about pooled frames. They replace any that came from the same named `source`."""
        request = encode(labelling_pb2.ImportAnswersRequest, records=records, source=source, force=force)
        request.former_keys.update(former_keys or {})
        response = self._call(self._labelling.ImportAnswers, request)
        return decode(AnswersImported, response)

    # The campaign

    def import_frames(
        self, images: Iterable[PoolImage], *, plain_images: bool = False, max_per_patient: int = 0
    ) -> Iterator[Imported]:
        """Add images to the pool, and yield a result for each. They are sent only as the results are read."""

        def send(batch: list[PoolImage]) -> list[Imported]:
            request = encode(
                campaign_pb2.ImportFramesRequest,
                images=batch,
                plain_images=plain_images,
                max_per_patient=max_per_patient,
            )
            response = self._call(self._campaign.ImportFrames, request)
            return [decode(Imported, result) for result in response.results]

        # The next batch is read while the service works on the last.
        with ThreadPoolExecutor(1) as sender:
            under_way: Future[list[Imported]] | None = None
            for batch in _within_limit(images):
                if under_way:
                    yield from under_way.result()
                under_way = sender.submit(send, batch)
            if under_way:
                yield from under_way.result()

    def import_study(self, study_id: str, *, max_per_patient: int = 0) -> list[Imported]:
        """Add a stored study's assessable frames to the pool. A cap of 0 stands for the usual one."""
        request = campaign_pb2.ImportStudyRequest(study_id=study_id, max_per_patient=max_per_patient)
        response = self._call(self._campaign.ImportStudy, request)
        return [decode(Imported, result) for result in response.results]

    def pool_size(self) -> PoolSize:
        """The number of frames in each of the pool's splits, and of its patients."""
        response = self._call(self._campaign.GetPoolSize, campaign_pb2.GetPoolSizeRequest())
        return decode(PoolSize, response.pool)

    def start_campaign(self, plan: Plan) -> Standing:
        """Queue round 0; or, once the campaign has begun, follow this plan from here on."""
        request = encode(campaign_pb2.StartCampaignRequest, plan=plan)
        response = self._call(self._campaign.StartCampaign, request)
        return decode(Standing, response.standing)

    def campaign(self) -> Standing:
        """Where the campaign stands, and what to do next."""
        response = self._call(self._campaign.GetCampaign, campaign_pb2.GetCampaignRequest())
        return decode(Standing, response.standing)

    def next_round(self, *, force: bool = False) -> Standing:
        """Start training, with `force` even if questions are open. Follow its progress with `campaign`."""
        request = campaign_pb2.NextRoundRequest(force=force)
        response = self._call(self._campaign.NextRound, request)
        return decode(Standing, response.standing)

    def cancel_training(self) -> Standing:
        """Stop training. No answer is lost."""
        response = self._call(self._campaign.CancelTraining, campaign_pb2.CancelTrainingRequest())
        return decode(Standing, response.standing)

    # Models

    def models(self) -> list[ModelInfo]:
        """Every model in the registry, newest first."""
        response = self._call(self._models.ListModels, models_pb2.ListModelsRequest())
        return [decode(ModelInfo, model) for model in response.models]

    def promote(self, model_id: str, *, force: bool = False) -> ModelInfo:
        """Serve a model to new studies, with `force` even if it is significantly worse on the test pairs."""
        request = models_pb2.PromoteModelRequest(model_id=model_id, force=force)
        response = self._call(self._models.PromoteModel, request)
        return decode(ModelInfo, response.model)

    def roll_back(self) -> ModelInfo:
        """Serve the model from before the last promotion."""
        response = self._call(self._models.RollBackModel, models_pb2.RollBackModelRequest())
        return decode(ModelInfo, response.model)

    def calibrate(self, model_id: str) -> ModelInfo:
        """Fit a model to the validation grades given so far. The result is a model with a new id."""
        request = models_pb2.CalibrateModelRequest(model_id=model_id)
        response = self._call(self._models.CalibrateModel, request)
        return decode(ModelInfo, response.model)

    # Administration

    def audit_events(self, after_id: int = 0) -> Iterator[AuditEvent]:
        """The audit log's events after an id, oldest first."""
        request = admin_pb2.ListAuditEventsRequest(after_id=after_id)
        pages = self._stream(self._admin.ListAuditEvents, request)
        return (decode(AuditEvent, event) for page in pages for event in page.events)

    def delete_patient(self, patient_id: str) -> Erased:
        """Delete a patient's studies, their frames in the pool and the answers about those, for good."""
        request = admin_pb2.DeletePatientRequest(patient_id=patient_id)
        response = self._call(self._admin.DeletePatient, request)
        return decode(Erased, response)

    def delete_patientless_study(self, study_id: str) -> Erased:
        """Like `delete_patient`, for a study that was sent with no patient id."""
        request = admin_pb2.DeletePatientRequest(study_id=study_id)
        response = self._call(self._admin.DeletePatient, request)
        return decode(Erased, response)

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
    """The images in batches, each small enough for one call."""
    batch: list[PoolImage] = []
    for image in images:
        size_with_it = sum(len(one.image) for one in [*batch, image])
        if batch and (len(batch) == IMAGES_PER_CALL or size_with_it > MAX_BYTES):
            yield batch
            batch = []
        # One that is too large is cut short, so that it is rejected alone, and not with its call.
        batch.append(image.model_copy(update={"image": image.image[: MAX_BYTES + 1]}))
    if batch:
        yield batch
