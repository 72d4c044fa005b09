"""The gRPC calls that list, calibrate, promote and roll back models."""

from grpc import ServicerContext as Context

from endorank.gateway.guard import caller
from endorank.platform import Platform
from endorank.v1 import models_pb2 as pb
from endorank.v1.models_pb2_grpc import ModelServiceServicer
from endorank.wire import encode


class ModelService(ModelServiceServicer):
    def __init__(self, platform: Platform) -> None:
        self._registry = platform.registry

    def ListModels(self, request: pb.ListModelsRequest, context: Context) -> pb.ListModelsResponse:
        return encode(pb.ListModelsResponse, models=self._registry.all())

    def PromoteModel(self, request: pb.PromoteModelRequest, context: Context) -> pb.PromoteModelResponse:
        model = self._registry.promote(request.model_id, caller(), force=request.force)
        return encode(pb.PromoteModelResponse, model=model)

    def RollBackModel(self, request: pb.RollBackModelRequest, context: Context) -> pb.RollBackModelResponse:
        return encode(pb.RollBackModelResponse, model=self._registry.roll_back(caller()))

    def CalibrateModel(
        self, request: pb.CalibrateModelRequest, context: Context
    ) -> pb.CalibrateModelResponse:
        return encode(pb.CalibrateModelResponse, model=self._registry.calibrate(request.model_id, caller()))
