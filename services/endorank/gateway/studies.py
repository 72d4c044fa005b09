"""StudyService."""

import threading
from collections.abc import Iterator

from grpc import ServicerContext as Context

from endorank.campaign.erasure import erase_study
from endorank.errors import Overloaded
from endorank.gateway.guard import caller, calling_user
from endorank.gateway.stream import StudyStream
from endorank.platform import Platform
from endorank.v1 import studies_pb2 as pb
from endorank.v1.studies_pb2_grpc import StudyServiceServicer
from endorank.wire import encode


class StudyService(StudyServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._platform, self._studies, self._settings = platform, platform.studies, platform.settings
        self._places = threading.Semaphore(self._settings.max_streams)

    def StreamStudy(
        self, requests: Iterator[pb.StreamStudyRequest], context: Context
    ) -> Iterator[pb.StreamStudyResponse]:
        if not self._places.acquire(blocking=False):
            raise Overloaded(
                f"{self._settings.max_streams} streams are open, which is the limit; try again shortly"
            )
        try:
            stream = StudyStream(requests, context, self._settings.idle_seconds)
            yield from stream.responses(lambda start: self._studies.open(start, caller()))
        finally:
            self._places.release()

    def GetStudy(self, request: pb.GetStudyRequest, context: Context) -> pb.GetStudyResponse:
        return encode(pb.GetStudyResponse, study=self._studies.get(request.study_id, caller()))

    def ListStudies(self, request: pb.ListStudiesRequest, context: Context) -> pb.ListStudiesResponse:
        return encode(
            pb.ListStudiesResponse,
            self._studies.records.page(request.search, request.page_size, request.page_token),
        )

    def GetFrame(self, request: pb.GetFrameRequest, context: Context) -> pb.GetFrameResponse:
        return pb.GetFrameResponse(png=self._studies.png(request.study_id, request.index, caller()))

    def RescoreStudy(self, request: pb.RescoreStudyRequest, context: Context) -> pb.RescoreStudyResponse:
        return encode(
            pb.RescoreStudyResponse, study=self._studies.rescore(request.study_id, request.model_id, caller())
        )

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
        return pb.GetServedModelResponse(model_id=self._studies.served_model())

    def GetMasks(self, request: pb.GetMasksRequest, context: Context) -> pb.GetMasksResponse:
        return encode(pb.GetMasksResponse, masks=self._settings.masks)

    def DeleteStudy(self, request: pb.DeleteStudyRequest, context: Context) -> pb.DeleteStudyResponse:
        erase_study(self._platform.database, self._platform.objects, request.study_id, calling_user.get())
        return pb.DeleteStudyResponse()
