"""A connection to the gateway that carries the token, and fails with our own errors."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc

from endorank.errors import EndorankError, InvalidInput, Unauthenticated, Unavailable
from endorank.settings import Settings, is_loopback
from endorank.wire import STATUS_CODES

_ERRORS = {code: error for error, code in STATUS_CODES.items()}
_ERRORS |= dict.fromkeys([grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED], Unavailable)
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),  # the curve of a long video passes the default 4 MiB
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def open_channel(server: str, settings: Settings) -> grpc.Channel:
    """Open a channel: with TLS, unless the server is on this machine and no TLS file is set."""
    if _is_local(server) and not (settings.tls_ca or settings.tls_cert):
        return grpc.insecure_channel(server, _OPTIONS)
    # A command that runs with a service's own settings has that service's certificate to trust.
    beside_service = _is_local(server) or "host" in settings.model_fields_set
    trusted = settings.tls_ca
    if not trusted and beside_service:
        trusted = settings.tls_cert
    _check_tls_files(trusted, settings)
    files = (file.read_bytes() if file else None for file in (trusted, settings.tls_key, settings.tls_cert))
    return grpc.secure_channel(server, grpc.ssl_channel_credentials(*files), _OPTIONS)


def credentials(token: str | None, server: str, settings: Settings) -> tuple[tuple[str, str]]:
    """The metadata of every call: the given token, else ENDORANK_TOKEN, else this machine's admin's."""
    if not token and settings.token:
        token = settings.token.get_secret_value()
    if not token and _is_local(server) and settings.admin_token_file.exists():
        token = settings.admin_token_file.read_text()
    if not token:
        raise Unauthenticated("no token: set ENDORANK_TOKEN, or run `endorank serve` on this machine first")
    if not (token.isascii() and token.strip().isprintable()):  # gRPC cannot send it
        raise Unauthenticated("the token has characters that no token has; copy it again")
    return (("authorization", f"Bearer {token.strip()}"),)


@contextmanager
def explained(server: str) -> Iterator[None]:
    """Turn a gRPC failure into the error of ours that has its status code."""
    try:
        yield
    except grpc.RpcError as error:
        kind = _ERRORS.get(error.code(), EndorankError)
        details = error.details() or error.code().name
        if kind is Unavailable:
            details = f"{server} is not available: {details}"
        raise kind(details) from None


def _check_tls_files(trusted: Path | None, settings: Settings) -> None:
    """Refuse bad TLS files. gRPC takes one for an outage, and aborts if a certificate has no key."""
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise InvalidInput(
            "ENDORANK_TLS_CERT and ENDORANK_TLS_KEY go together; to trust a server, set ENDORANK_TLS_CA"
        )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if trusted:
            context.load_verify_locations(trusted)
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except ssl.SSLError:
        raise InvalidInput(
            "the ENDORANK_TLS_* files must be PEM, with a key that fits and has no password"
        ) from None


def _is_local(server: str) -> bool:
    host, _, port = server.rpartition(":")
    if not host or not port.isdecimal() or "/" in host:
        raise InvalidInput(f"the server {server!r} is not HOST:PORT, such as 127.0.0.1:50051")
    return is_loopback(host)
