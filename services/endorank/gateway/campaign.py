"""The gRPC calls that fill the pool and run the campaign."""

from grpc import ServicerContext as Context

from endorank.campaign.plan import Plan
from endorank.campaign.status import campaign_status
from endorank.gateway.guard import caller
from endorank.labelling.messages import PoolImage
from endorank.platform import Platform
from endorank.v1 import campaign_pb2 as pb
from endorank.v1.campaign_pb2_grpc import CampaignServiceServicer
from endorank.wire import decode, encode


class CampaignService(CampaignServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._campaign = platform.campaign

    def ImportFrames(self, request: pb.ImportFramesRequest, context: Context) -> pb.ImportFramesResponse:
        images = [decode(PoolImage, image) for image in request.images]
        results = self._platform.pool.add_images(
            images, request.plain_images, request.max_per_patient, caller()
        )
        return encode(pb.ImportFramesResponse, results=results)

    def ImportStudy(self, request: pb.ImportStudyRequest, context: Context) -> pb.ImportStudyResponse:
        results = self._platform.pool_study(request.study_id, request.max_per_patient, caller())
        return encode(pb.ImportStudyResponse, results=results)

    def GetPoolSize(self, request: pb.GetPoolSizeRequest, context: Context) -> pb.GetPoolSizeResponse:
        return encode(pb.GetPoolSizeResponse, pool=self._platform.pool.size())

    def StartCampaign(self, request: pb.StartCampaignRequest, context: Context) -> pb.StartCampaignResponse:
        self._campaign.start(decode(Plan, request.plan), caller())
        return encode(pb.StartCampaignResponse, standing=campaign_status(self._campaign))

    def GetCampaign(self, request: pb.GetCampaignRequest, context: Context) -> pb.GetCampaignResponse:
        return encode(pb.GetCampaignResponse, standing=campaign_status(self._campaign))

    def NextRound(self, request: pb.NextRoundRequest, context: Context) -> pb.NextRoundResponse:
        self._campaign.next_round(caller(), force=request.force)
        return encode(pb.NextRoundResponse, standing=campaign_status(self._campaign))

    def CancelTraining(
        self, request: pb.CancelTrainingRequest, context: Context
    ) -> pb.CancelTrainingResponse:
        self._campaign.cancel(caller())
        return encode(pb.CancelTrainingResponse, standing=campaign_status(self._campaign))
