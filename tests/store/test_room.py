"""A disk that frames have filled."""

import itertools

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from endorank import errors, telemetry
from endorank.client import Capture, Client
from endorank.labelling.messages import PoolImage
from support.disks import small_disk
from support.pictures import captures, picture
from support.service import Service


def test_frames_are_refused_while_there_is_still_room_to_start_read_and_delete(settings, model, monkeypatch):
    measured = {}
    monkeypatch.setattr(telemetry, "sinks", [lambda name, value, _: measured.update({name: value})])
    settings = settings.model_copy(update={"min_free_megabytes": 20})
    settings.home.mkdir()
    with small_disk(settings.home, 56):
        with Service(settings, model):
            endless = (Capture(index=at, image=picture(at)) for at in itertools.count())
            with pytest.raises(errors.Unavailable, match=r"new frames are refused.*delete studies"):
                Client(settings=settings, patience_seconds=0).stream_study("study", endless)

        # A little more, since closing the database has given back its journal.
        with Service(settings.model_copy(update={"min_free_megabytes": 25}), model) as service:
            health = HealthStub(grpc.insecure_channel(service.address)).Check(HealthCheckRequest())
            assert (health.status, measured["storage_full"]) == (HealthCheckResponse.SERVING, 1)
            assert "FAIL  room" in service.run("doctor", status=1, min_free_megabytes=25).stdout
            with pytest.raises(errors.Unavailable, match="new frames are refused"):
                next(service.admin.import_frames([PoolImage(image=picture(0))]))
            assert service.admin.study("study").info.frames_received > 0
            service.admin.delete_study("study")
            assert service.admin.stream_study("next", captures(2)).info.complete
