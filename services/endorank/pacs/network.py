"""DICOM associations, in the clear or over TLS."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from socketserver import BaseServer
from typing import Any

from pynetdicom import AE, Association, _config, evt
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from endorank.errors import InvalidInput, NotReady, Unavailable
from endorank.pacs.settings import PacsSettings, Peer

# In the middle of a message. pynetdicom's own timers do not cover that: it would wait forever.
STALL_SECONDS = 60
CONNECT_SECONDS = 10

log = logging.getLogger(__name__)

_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = False
_config.LOG_RESPONSE_IDENTIFIERS = False


def _tls_context(settings: PacsSettings, purpose: ssl.Purpose) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(purpose, cafile=settings.tls_ca)
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except ssl.SSLError:
        raise InvalidInput("tls_cert, tls_key and tls_ca must be PEM files, the first two a pair") from None
    if settings.tls_ca:
        context.verify_mode = ssl.CERT_REQUIRED
    return context


@contextmanager
def listening(settings: PacsSettings, entity: AE, handlers: list[Any]) -> Iterator[None]:
    """Accepts associations in the background, until the block ends."""
    tls = _tls_context(settings, ssl.Purpose.CLIENT_AUTH) if settings.tls_cert else None

    class Connection(RequestHandler):
        """Does the TLS handshake in the connection's own thread.

        pynetdicom does it in the listener's, where one silent caller stops all others.
        """

        def handle(self) -> None:
            self.request.settimeout(STALL_SECONDS)
            try:
                # A monitor that connects and leaves would hold an association's place for half a minute.
                caller_speaks = self.request.recv(1, socket.MSG_PEEK)
                if caller_speaks:
                    if tls:
                        self.request = tls.wrap_socket(self.request, server_side=True)
                    super().handle()
                    return
            except ssl.SSLError as error:
                log.warning("a TLS handshake with %s failed: %s", self.client_address[0], error.reason)
            except OSError:
                pass
            self.request.close()

    try:
        server = entity.make_server(
            (settings.host, settings.port),
            evt_handlers=handlers,
            server_class=ThreadedAssociationServer,
            request_handler=Connection,
        )
    except OSError as error:
        raise NotReady(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from None
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield
    finally:
        BaseServer.shutdown(server)  # its own method works only after `start_server`
        server.server_close()
        entity.shutdown()


@contextmanager
def associated(
    settings: PacsSettings, peer: Peer, *needed: str, optional: Sequence[str] = ()
) -> Iterator[Association]:
    """An association with the peer, which must accept each of the `needed` SOP classes."""
    name = f"{peer.ae_title} at {peer.host}:{peer.port}"
    try:
        association = _request_association(settings, peer, [*needed, *optional])
    except OSError as error:
        raise Unavailable(f"{name} cannot be reached: {error.strerror}") from None
    try:
        if association.is_rejected:
            raise Unavailable(f"{name} refused {settings.ae_title}: {reason_for_refusal(association)}")
        for context in association.rejected_contexts:
            refused = context.abstract_syntax
            if refused and refused in needed:
                raise Unavailable(f"{name} does not accept {refused.name}")
        if not association.is_established:
            other_cause = ", or TLS with it fails" if peer.tls else ""
            raise Unavailable(f"{name} cannot be reached{other_cause}")
        yield association
    except RuntimeError:  # what pynetdicom raises on an association that has ended
        raise Unavailable(f"{name} broke off the association") from None
    finally:
        association.release()


def _request_association(settings: PacsSettings, peer: Peer, sop_classes: Sequence[str]) -> Association:
    caller = AE(settings.ae_title)
    caller.connection_timeout = CONNECT_SECONDS
    caller.dimse_timeout = STALL_SECONDS
    caller.network_timeout = None
    for sop_class in sop_classes:
        caller.add_requested_context(sop_class)
    return caller.associate(
        peer.host,
        peer.port,
        ae_title=peer.ae_title,
        tls_args=(_tls_context(settings, ssl.Purpose.SERVER_AUTH), peer.host) if peer.tls else None,
        evt_handlers=[(evt.EVT_CONN_OPEN, _limit_stalls)],
    )


def reason_for_refusal(association: Association) -> str:
    return getattr(association.acceptor.primitive, "reason_str", "")


def _limit_stalls(event: Any) -> None:
    """Give a new connection's socket a timeout. pynetdicom has no setting for it, and clears its own."""
    event.assoc.dul.socket.socket.settimeout(STALL_SECONDS)
