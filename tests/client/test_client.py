"""What the client does about its own settings and its own pauses."""

import time

import pytest

from endorank.client import Client
from endorank.errors import InvalidInput, TimedOut, Unauthenticated
from support.pictures import captures
from support.service import Service
from support.tls import certificates


def test_a_source_may_pause_for_longer_than_the_idle_time(settings, model):
    def pausing():
        for capture in captures(2):
            yield capture
            time.sleep(1)

    results = []
    with Service(settings.model_copy(update={"idle_seconds": 0.4}), model) as service:
        study = service.admin.stream_study("paused", pausing(), on_frame=results.append)
    assert study.info.complete and [result.index for result in results] == [0, 1]


def test_a_token_or_tls_files_that_grpc_cannot_use_are_explained(settings, tmp_path):
    with pytest.raises(Unauthenticated, match="characters"):
        Client(token="\N{LEFT DOUBLE QUOTATION MARK}pasted", settings=settings)
    authority, pair = certificates(tmp_path, "client")
    for wrong in ({"tls_cert": authority}, {"tls_ca": pair["tls_key"]}, pair | {"tls_cert": authority}):
        with pytest.raises(InvalidInput, match="ENDORANK_TLS_"):
            Client(token="any", settings=settings.model_copy(update=wrong))


@pytest.mark.timeout(60)
@pytest.mark.parametrize("count", [0, 2])
def test_a_server_that_only_ever_times_out_is_given_up(service, monkeypatch, count):
    def time_out(*_):
        raise TimedOut("too slow")

    monkeypatch.setattr(service.platform.studies.__class__, "open", time_out)
    with pytest.raises(TimedOut):
        Client(settings=service.settings, patience_seconds=1).stream_study("study", captures(count))


def test_a_pause_longer_than_the_patience_is_no_outage(settings, model):
    def pausing():
        for capture in captures(2):
            time.sleep(3)
            yield capture

    with Service(settings.model_copy(update={"idle_seconds": 1}), model):
        assert Client(settings=settings, patience_seconds=1.5).stream_study("paused", pausing()).info.complete
