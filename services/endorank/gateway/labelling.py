"""The gRPC calls that ask questions, take answers, and export and import them."""

from collections.abc import Iterator

from grpc import ServicerContext as Context

from endorank.batches import batched
from endorank.campaign.campaign import current_plan
from endorank.gateway.guard import caller
from endorank.labelling.messages import Answer, AnswerRecord, Kind, Question
from endorank.labelling.transfer import export_answers, import_answers, under_pooled_keys
from endorank.platform import Platform
from endorank.v1 import labelling_pb2 as pb
from endorank.v1.labelling_pb2_grpc import LabellingServiceServicer
from endorank.wire import decode, encode

RECORDS_PER_MESSAGE = 5000


class LabellingService(LabellingServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._queue = platform.queue
        self._database = platform.database
        self._digests = platform.digests

    def LeaseQuestions(
        self, request: pb.LeaseQuestionsRequest, context: Context
    ) -> pb.LeaseQuestionsResponse:
        lease = self._queue.lease(caller(), _kind(request.kind), request.count)
        shown = [Question(id=one.id, images=self._queue.images(one.id, caller())) for one in lease.questions]
        return encode(pb.LeaseQuestionsResponse, lease.model_copy(update={"questions": shown}))

    def SubmitAnswer(self, request: pb.SubmitAnswerRequest, context: Context) -> pb.SubmitAnswerResponse:
        self._queue.answer(request.question_id, caller(), decode(Answer, request.answer))
        return pb.SubmitAnswerResponse()

    def UndoAnswer(self, request: pb.UndoAnswerRequest, context: Context) -> pb.UndoAnswerResponse:
        self._queue.undo(request.question_id, caller())
        return pb.UndoAnswerResponse()

    def ExportAnswers(
        self, request: pb.ExportAnswersRequest, context: Context
    ) -> Iterator[pb.ExportAnswersResponse]:
        exported = export_answers(self._database, _kind(request.kind), caller())
        for records in batched(exported, RECORDS_PER_MESSAGE):
            yield encode(pb.ExportAnswersResponse, records=records)

    def ImportAnswers(self, request: pb.ImportAnswersRequest, context: Context) -> pb.ImportAnswersResponse:
        records = [decode(AnswerRecord, one) for one in request.records]
        records = under_pooled_keys(self._database, records, request.former_keys)
        plan = current_plan(self._database)
        top_grade = plan.top_grade if plan else None
        source = self._digests.source(request.source) if request.source else None
        imported = import_answers(self._database, records, top_grade, caller(), source, force=request.force)
        return encode(pb.ImportAnswersResponse, imported)


def _kind(number: int) -> Kind:
    return Kind.GRADE if number == pb.KIND_GRADE else Kind.PAIR
