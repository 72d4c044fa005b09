"""The gRPC calls that take in, read, mark, compare and delete studies."""

from collections.abc import Iterator

from grpc import ServicerContext as Context

from endorank.gateway.guard import caller, current_caller
from endorank.gateway.stream import StudyStream
from endorank.platform import Platform
from endorank.studies.marks import check_number_of_marks
from endorank.studies.messages import Mark
from endorank.v1 import studies_pb2 as pb
from endorank.v1.studies_pb2_grpc import StudyServiceServicer
from endorank.wire import decode, encode


class StudyService(StudyServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._settings = platform.settings
        self._studies = platform.studies
        self._eraser = platform.eraser

    def StreamStudy(
        self, requests: Iterator[pb.StreamStudyRequest], context: Context
    ) -> Iterator[pb.StreamStudyResponse]:
        stream = StudyStream(requests, context, current_caller.get(), self._settings.idle_seconds)
        return stream.responses(lambda start: self._studies.open(start, caller()))

    def GetStudy(self, request: pb.GetStudyRequest, context: Context) -> pb.GetStudyResponse:
        return encode(pb.GetStudyResponse, study=self._studies.get(request.study_id, caller()))

    def ListStudies(self, request: pb.ListStudiesRequest, context: Context) -> pb.ListStudiesResponse:
        page = self._studies.stored.page(request.search, request.page_size, request.page_token, caller())
        return encode(pb.ListStudiesResponse, page)

    def GetFrame(self, request: pb.GetFrameRequest, context: Context) -> pb.GetFrameResponse:
        return pb.GetFrameResponse(png=self._studies.png(request.study_id, request.index, caller()))

    def GetHeatMap(self, request: pb.GetHeatMapRequest, context: Context) -> pb.GetHeatMapResponse:
        heat_map = self._studies.heat_map(request.study_id, request.index, request.model_id, caller())
        return encode(pb.GetHeatMapResponse, heat_map)

    def RescoreStudy(self, request: pb.RescoreStudyRequest, context: Context) -> pb.RescoreStudyResponse:
        study = self._studies.rescore(request.study_id, request.model_id, caller())
        return encode(pb.RescoreStudyResponse, study=study)

    def CompareStudies(
        self, request: pb.CompareStudiesRequest, context: Context
    ) -> pb.CompareStudiesResponse:
        change = self._studies.compare(
            request.before_study_id, request.after_study_id, request.model_id, caller()
        )
        return encode(pb.CompareStudiesResponse, change)

    def GetServedModel(
        self, request: pb.GetServedModelRequest, context: Context
    ) -> pb.GetServedModelResponse:
        model_id = self._studies.served_model()
        plain_images = self._studies.models.card(model_id).preprocessing.plain_images
        return pb.GetServedModelResponse(model_id=model_id, plain_images=plain_images)

    def GetMasks(self, request: pb.GetMasksRequest, context: Context) -> pb.GetMasksResponse:
        return encode(pb.GetMasksResponse, masks=self._settings.masks)

    def AddMarks(self, request: pb.AddMarksRequest, context: Context) -> pb.AddMarksResponse:
        check_number_of_marks(len(request.marks))
        marks = [decode(Mark, mark) for mark in request.marks]
        user = current_caller.get().user
        study = self._studies.add_marks(request.study_id, user, marks, request.undo, request.replace)
        return encode(pb.AddMarksResponse, study=study)

    def DeleteStudy(self, request: pb.DeleteStudyRequest, context: Context) -> pb.DeleteStudyResponse:
        self._eraser.delete_study(request.study_id, current_caller.get().user)
        return pb.DeleteStudyResponse()
