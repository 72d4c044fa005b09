"""DICOM associations, in the clear or over TLS."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from pynetdicom import AE, Association, _config

from endorank.errors import InvalidInput, Unavailable
from endorank.pacs.settings import PacsSettings, Peer

_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


def tls_context(settings: PacsSettings, purpose: ssl.Purpose) -> ssl.SSLContext:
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
def associated(settings: PacsSettings, peer: Peer, *sop_classes: str) -> Iterator[Association]:
    caller, name = AE(settings.ae_title), f"{peer.ae_title} at {peer.host}:{peer.port}"
    caller.connection_timeout, caller.dimse_timeout, caller.network_timeout = 10, 60, None
    for sop_class in sop_classes:
        caller.add_requested_context(sop_class)
    tls = (tls_context(settings, ssl.Purpose.SERVER_AUTH), peer.host) if peer.tls else None
    try:
        association = caller.associate(peer.host, peer.port, ae_title=peer.ae_title, tls_args=tls)
    except OSError as error:
        raise Unavailable(f"{name} cannot be reached: {error.strerror}") from None
    try:
        if association.is_rejected:
            raise Unavailable(f"{name} refused the association; does it know {settings.ae_title}?")
        if refused := association.rejected_contexts:
            raise Unavailable(f"{name} does not accept {getattr(refused[0].abstract_syntax, 'name', '')}")
        if not association.is_established:
            raise Unavailable(f"{name} cannot be reached")
        yield association
    except RuntimeError:  # what pynetdicom raises on an association that has ended
        raise Unavailable(f"{name} broke off the association") from None
    finally:
        association.release()
