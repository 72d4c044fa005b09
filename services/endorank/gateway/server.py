"""Our own gRPC server. Serve's ingress has no TLS or tokens, and listens on every interface."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from endorank.access.refusals import Refusals
from endorank.errors import NotReady
from endorank.gateway.admin import AdminService
from endorank.gateway.campaign import CampaignService
from endorank.gateway.guard import Guard
from endorank.gateway.health import Health
from endorank.gateway.labelling import LabellingService
from endorank.gateway.models import ModelService
from endorank.gateway.studies import StudyService
from endorank.platform import Platform
from endorank.settings import Settings, address
from endorank.v1 import (
    admin_pb2_grpc,
    campaign_pb2_grpc,
    labelling_pb2_grpc,
    models_pb2_grpc,
    studies_pb2_grpc,
)
from endorank.wire import MAX_MESSAGE_BYTES

MAX_WAITING_CALLS = 1000  # for a thread. They wait only moments, since the guard refuses any excess at once

_SERVICES = {
    StudyService: studies_pb2_grpc.add_StudyServiceServicer_to_server,
    LabellingService: labelling_pb2_grpc.add_LabellingServiceServicer_to_server,
    CampaignService: campaign_pb2_grpc.add_CampaignServiceServicer_to_server,
    ModelService: models_pb2_grpc.add_ModelServiceServicer_to_server,
    AdminService: admin_pb2_grpc.add_AdminServiceServicer_to_server,
}
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    # A fixed window, since gRPC's own would grow to buffer whatever a fast client sends.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 * 2**20),
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]


class Gateway:
    """The gRPC server, with health checks and reflection. It listens from the moment it is made."""

    def __init__(self, platform: Platform) -> None:
        settings = platform.settings
        self._settings = settings
        settings.check_exposure()
        self._refusals = Refusals(platform.database)
        guard = Guard(platform.users, self._refusals, settings.max_streams)
        self._server = grpc.server(
            ThreadPoolExecutor(guard.threads_needed),
            interceptors=[guard],
            options=_OPTIONS,
            maximum_concurrent_rpcs=guard.threads_needed + MAX_WAITING_CALLS,
        )
        _bind(self._server, settings)
        for service, add in _SERVICES.items():
            add(service(platform), self._server)  # type: ignore[operator]
        names = [f"endorank.v1.{service.__name__}" for service in _SERVICES]
        self._health = Health(platform, names)
        health_pb2_grpc.add_HealthServicer_to_server(self._health.servicer, self._server)
        reflection.enable_server_reflection(
            [*names, "grpc.health.v1.Health", reflection.SERVICE_NAME], self._server
        )
        self._server.start()
        self._probes = grpc.server(ThreadPoolExecutor(2), options=_OPTIONS)
        if settings.health_port:
            health_pb2_grpc.add_HealthServicer_to_server(self._health.servicer, self._probes)
            self._probes.add_insecure_port(address(settings.host, settings.health_port))
            self._probes.start()

    def stop(self) -> None:
        """Refuses new calls at once, and gives open ones time to finish."""
        self._health.stop()
        self._server.stop(self._settings.drain_seconds).wait()
        self._probes.stop(0).wait()
        self._refusals.close()


def _bind(server: grpc.Server, settings: Settings) -> None:
    where = address(settings.host, settings.port)
    try:
        if settings.tls_cert and settings.tls_key:
            authority = settings.tls_ca.read_bytes() if settings.tls_ca else None
            identity = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            tls = grpc.ssl_server_credentials([identity], authority, require_client_auth=bool(authority))
            server.add_secure_port(where, tls)
        else:
            server.add_insecure_port(where)
    except RuntimeError:
        raise NotReady(
            f"cannot listen on {where}: the port is in use, or the TLS files are not a pair"
        ) from None
