import contextlib

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from endorank import errors
from endorank.campaign.plan import Plan
from endorank.client import Client
from endorank.settings import Settings
from endorank.studies.stored import StoredStudies
from endorank.v1 import admin_pb2, campaign_pb2, labelling_pb2, models_pb2, studies_pb2
from support.pictures import captures
from support.raters import answer_all, fill_pool
from support.servers import Minio, Postgres, eventually, free_port
from support.service import Service
from support.tls import certificates

METHODS = {
    method.name: f"/{service.full_name}/{method.name}"
    for module in (admin_pb2, campaign_pb2, labelling_pb2, models_pb2, studies_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
} | {"Reflection": "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"}
READING = {
    "GetStudy",
    "ListStudies",
    "GetFrame",
    "GetHeatMap",
    "RescoreStudy",
    "CompareStudies",
    "GetServedModel",
    "GetMasks",
    "Reflection",
}
ALLOWED = {
    "system": READING | {"StreamStudy", "AddMarks", "DeleteStudy"},
    "viewer": READING,
    "rater": {"LeaseQuestions", "SubmitAnswer", "UndoAnswer", "Reflection"},
    "admin": set(METHODS),
}


def statuses(service, token):
    """Of each call, when it is sent an empty message."""
    with grpc.insecure_channel(service.address) as channel:
        metadata = [("authorization", f"Bearer {token}")] if token else []
        calls = {name: channel.unary_stream(path)(b"", metadata=metadata) for name, path in METHODS.items()}
        for call in calls.values():
            with contextlib.suppress(grpc.RpcError):
                list(call)
        return {name: call.code().name for name, call in calls.items()}


def test_every_call_needs_a_live_token_and_the_right_role(service):
    revoked = service.token("former", "admin")
    service.platform.users.revoke("former", "admin")
    for token in (None, "guess", revoked):
        assert set(statuses(service, token).values()) == {"UNAUTHENTICATED"}
    for role, allowed in ALLOWED.items():
        found = statuses(service, service.token(f"a {role}", role))
        assert {name for name, status in found.items() if status != "PERMISSION_DENIED"} == allowed
        assert not {"INTERNAL", "UNKNOWN", "UNIMPLEMENTED", "UNAUTHENTICATED"} & set(found.values())


def test_no_token_is_stored_but_the_admins_private_file(service):
    token = service.token("system", "system").encode()
    assert not any(token in file.read_bytes() for file in service.settings.home.rglob("*") if file.is_file())
    assert (
        service.settings.admin_token_file.stat().st_mode & 0o077
        == service.settings.home.stat().st_mode & 0o077
        == 0
    )


def test_the_audit_log_says_who_did_what(service, drawn_data):
    service.client("scope", "system").stream_study("study", captures(1), patient_id="p")
    service.client("viewer", "viewer").study("study")
    grades = fill_pool(service.admin, drawn_data)
    service.admin.start_campaign(Plan(r=2, unit="pairs", test_pairs=0, validation_grades=0))
    answer_all(service.client("rater", "rater"), grades)
    service.admin.export_answers()
    service.admin.delete_patient("p")
    assert {(event.user, event.action) for event in service.admin.audit_events()} >= {
        ("scope", "sent study"),
        ("viewer", "viewed study"),
        ("rater", "labelled"),
        *(("admin", action) for action in ("exported answers", "promoted", "deleted patient", "added rater")),
    }


def test_an_internal_error_tells_the_client_nothing(service, monkeypatch):
    monkeypatch.setattr(StoredStudies, "page", None)
    with pytest.raises(
        errors.EndorankError, match=r"^internal error; the service's log has it as request \w+$"
    ):
        next(service.admin.studies())


def test_tls_and_mutual_tls(settings, tmp_path):
    authority, server, client = certificates(tmp_path, "server", "client")

    def reaches(**tls):
        try:
            return Client(settings=settings.model_copy(update=tls)).models() == []
        except errors.Unavailable:
            return False

    with Service(settings.model_copy(update=server)):
        assert (reaches(), reaches(tls_ca=authority), reaches(tls_ca=client["tls_cert"])) == (
            False,
            True,
            False,
        )
        assert reaches(**server)  # a command run with the service's own settings
    with Service(settings.model_copy(update=server | {"tls_ca": authority})):
        assert (reaches(tls_ca=authority), reaches(tls_ca=authority, **client)) == (False, True)


def test_listening_beyond_loopback_without_tls_is_refused(settings):
    with pytest.raises(errors.InvalidInput, match="needs TLS"):
        Service(settings.model_copy(update={"host": "0.0.0.0"}))


def test_health_follows_the_store_the_database_and_the_batcher(model, monkeypatch):
    monkeypatch.setattr("endorank.gateway.health.CHECK_SECONDS", 0.1)
    ports = {"port": free_port(), "health_port": free_port(), "drain_seconds": 0}
    with (
        Minio() as minio,
        Postgres() as postgres,
        Service(Settings(**ports, **minio.new_bucket(), **postgres.new_database()), model) as service,
    ):
        probes = [
            HealthStub(grpc.insecure_channel(f"127.0.0.1:{ports[name]}")) for name in ("port", "health_port")
        ]

        def becomes(status):
            eventually(lambda: {probe.Check(HealthCheckRequest()).status for probe in probes} == {status})

        for server in (minio, postgres):
            becomes(HealthCheckResponse.SERVING)
            server.stop()
            becomes(HealthCheckResponse.NOT_SERVING)
            server.start()
        becomes(HealthCheckResponse.SERVING)
        monkeypatch.setattr(service.platform.scoring.batcher, "healthy", lambda: False)
        becomes(HealthCheckResponse.NOT_SERVING)
