"""Wrong tokens, tokens that end, and callers who would take all the room."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from endorank import errors
from endorank.access.roles import User
from endorank.client import Capture, Client
from endorank.studies import operations
from endorank.v1 import studies_pb2 as pb
from endorank.v1.studies_pb2_grpc import StudyServiceStub
from support.pictures import captures, picture
from support.servers import eventually
from support.streams import Code, LiveCall, frame, start


def test_refusals_are_counted_in_a_few_rows_and_listings_are_logged(service):
    def refused(client):
        with pytest.raises((errors.Unauthenticated, errors.Forbidden)):
            client.served_model_id()

    clients = [Client(token="guess", settings=service.settings), service.client("rater", "rater")]
    with ThreadPoolExecutor(20) as threads:
        list(threads.map(refused, clients * 40))
    list(service.client("viewer", "viewer").studies("a name"))
    service.stop()
    service.start()

    events = eventually(lambda: list(service.admin.audit_events()), ignoring=[errors.Unavailable])
    for deed in [("(unknown)", "gave a wrong token"), ("rater", "was forbidden GetServedModel")]:
        counts = [e.subject.replace("once", "1").split()[0] for e in events if (e.user, e.action) == deed]
        assert (sum(map(int, counts)), len(counts) <= 2) == (40, True)
    assert [(e.action, e.subject) for e in events if e.user == "viewer"] == [("listed studies", "0")]


def test_guessing_is_slowed_and_a_valid_token_is_not(service, monkeypatch):
    monkeypatch.setattr("endorank.access.refusals.FIRST_REPORT_SECONDS", 600)
    monkeypatch.setattr("endorank.access.refusals.PENALTY_SECONDS", 15)
    guesser = Client(token="guess", settings=service.settings)
    for _ in range(10):
        with pytest.raises(errors.Unauthenticated):
            guesser.served_model_id()
    stub = StudyServiceStub(grpc.insecure_channel(service.address))
    guess = stub.GetServedModel.future(
        pb.GetServedModelRequest(), metadata=[("authorization", "Bearer guess")]
    )
    with pytest.raises(grpc.FutureTimeoutError):
        guess.result(1)
    assert service.admin.served_model_id() and not guess.done()


def test_a_token_can_expire_and_be_given_anew(any_service):
    users, user = any_service.platform.users, User(name="visitor", role="viewer")
    expired = users.add(user, "admin", timedelta(seconds=-1))
    with pytest.raises(errors.Unauthenticated, match="expired"):
        Client(token=expired, settings=any_service.settings).served_model_id()
    assert Client(
        token=users.add(user, "admin", timedelta(days=1)), settings=any_service.settings
    ).served_model_id()


def test_the_command_gives_a_token_an_expiry(service):
    service.run("users", "add", "visitor ", "--role", "viewer", "--days", 30)
    admin, visitor = service.run("users", "list").stdout.splitlines()[1:]
    assert admin.endswith("never") and visitor.endswith("UTC")
    service.run("users", "revoke", "visitor")


@pytest.mark.timeout(60)
@pytest.mark.parametrize("idle", [False, True])
def test_a_revoked_tokens_stream_ends(service, idle):
    with LiveCall(service, start(), service.token("scope", "system")) as live:
        live.ask(frame(0))
        service.platform.users.revoke("scope", "admin")
        with pytest.raises(grpc.RpcError):
            next(live.call) if idle else live.ask(frame(1))
        assert live.call.code() == Code.UNAUTHENTICATED
    assert service.admin.study("study").info.frames_received == 1


@pytest.mark.timeout(120)
def test_a_viewers_abandoned_calls_stop_and_keep_nobody_out(service, monkeypatch):
    service.admin.stream_study("long", (Capture(index=at, image=picture(0)) for at in range(1200)))
    go_on, scored = threading.Event(), []
    submit = service.platform.scoring.submit

    def slow_in_bulk(model_id, frames, *, live):
        if not live:
            go_on.wait()
            scored.append(len(frames))
        return submit(model_id, frames, live=live)

    monkeypatch.setattr(service.platform.scoring, "submit", slow_in_bulk)
    channel = grpc.insecure_channel(service.address)
    options = {"timeout": 3, "metadata": [("authorization", f"Bearer {service.token('viewer', 'viewer')}")]}
    request = pb.RescoreStudyRequest(study_id="long")
    for call in [StudyServiceStub(channel).RescoreStudy.future(request, **options) for _ in range(100)]:
        assert call.code() in (Code.DEADLINE_EXCEEDED, Code.RESOURCE_EXHAUSTED)
    try:
        assert HealthStub(channel).Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
        assert service.admin.models()
        assert (
            Client(settings=service.settings, patience_seconds=0)
            .stream_study("live", captures(2))
            .info.complete
        )
    finally:
        go_on.set()
    eventually(lambda: service.admin.rescore("live"), ignoring=[errors.Overloaded])
    time.sleep(2)
    assert sum(scored) < 8 * 600  # of the eight that began, none got halfway


def test_long_curves_are_built_one_at_a_time_and_not_for_callers_who_left(service, monkeypatch):
    service.admin.stream_study("long", captures(2))
    go_on, built = threading.Event(), []
    build = operations.build_curve
    monkeypatch.setattr(operations, "LONG_STUDY_FRAMES", 1)
    monkeypatch.setattr(
        operations, "build_curve", lambda *given: (built.append(1), go_on.wait(), build(*given))[2]
    )
    stub = StudyServiceStub(grpc.insecure_channel(service.address))
    options = {"timeout": 3, "metadata": [("authorization", f"Bearer {service.token('viewer', 'viewer')}")]}
    calls = [stub.GetStudy.future(pb.GetStudyRequest(study_id="long"), **options) for _ in range(20)]
    assert {call.code() for call in calls} == {Code.DEADLINE_EXCEEDED}
    time.sleep(1)
    go_on.set()
    assert service.admin.study("long").info.complete
    assert len(built) <= 2
