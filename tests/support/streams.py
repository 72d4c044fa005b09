"""Streams as a client in another language would send them, with only the generated code."""

import queue

import grpc

from endorank.v1 import studies_pb2 as pb
from endorank.v1.studies_pb2_grpc import StudyServiceStub
from support.pictures import picture

Code = grpc.StatusCode


def start(study_id="study", **fields):
    return pb.StreamStudyRequest(start=pb.Start(study_id=study_id, **fields))


def frame(index, seed=None, **fields):
    fields = fields or {"image": picture(index if seed is None else seed)}
    return pb.StreamStudyRequest(frame=pb.Frame(index=index, **fields))


def end(count):
    return pb.StreamStudyRequest(end=pb.End(frame_count=count))


def open_call(service, requests, token=None):
    metadata = [("authorization", f"Bearer {token or service.settings.admin_token_file.read_text()}")]
    channel = grpc.insecure_channel(service.address, [("grpc.use_local_subchannel_pool", 1)])
    return StudyServiceStub(channel).StreamStudy(iter(requests), metadata=metadata)


class LiveCall:
    """A stream that has started, and stays open for more."""

    def __init__(self, service, first, token=None):
        self._requests = queue.Queue()
        self.call = open_call(service, iter(self._requests.get, None), token)
        self.ask(first)

    def ask(self, request):
        self._requests.put(request)
        return next(self.call)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call.cancel()
        self._requests.put(None)


def send(service, *requests):
    call, responses = open_call(service, requests), []
    try:
        responses.extend(call)
    except grpc.RpcError:
        assert "Traceback" not in call.details()
    return responses, call.code(), call.details()
