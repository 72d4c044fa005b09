"""C-STORE and C-ECHO. Success is answered only once the file and its ledger entry are durable."""

import logging
from contextlib import AbstractContextManager
from typing import cast

from pynetdicom import AE, _config, dimse_messages, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from endorank.errors import InvalidInput, Unavailable
from endorank.media.anatomy import OTHER_ORGAN, UNCLEAR_ORGAN
from endorank.media.dicom import READABLE_SYNTAXES
from endorank.media.header import OTHER_CLASS, OUR_RESULT, PICTURE_CLASSES, header_of, read_tags
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import listening, reason_for_refusal
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Incoming, Spool

SUCCESS, OUT_OF_RESOURCES, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xC000
MAX_ASSOCIATIONS = 32
IDLE_SECONDS = 900  # between images: an endoscope may hold one association for a whole examination

log = logging.getLogger(__name__)


class Receiver:
    """One to a process, since pynetdicom's settings are global."""

    def __init__(self, settings: PacsSettings, ledger: Ledger, spool: Spool) -> None:
        self._settings, self._ledger, self._spool = settings, ledger, spool

    def listening(self) -> AbstractContextManager[None]:
        settings = self._settings
        if not settings.callers:  # to pynetdicom, an empty list means anyone
            raise InvalidInput("no one may send: set allowed_ae_titles, source or destination")
        calls_with_tls = any(peer and peer.tls for peer in (settings.source, settings.destination))
        if settings.tls_ca and not settings.tls_cert and not calls_with_tls:
            raise InvalidInput("listening with TLS needs tls_cert and tls_key")
        _config.UNRESTRICTED_STORAGE_SERVICE = _config.STORE_RECV_CHUNKED_DATASET = True
        # Its own temporary file lies outside our folder, and drops the connection when the disk is full.
        vars(dimse_messages)["NamedTemporaryFile"] = lambda **_: Incoming(
            self._spool.incoming, settings.min_free_megabytes * 10**6
        )
        entity = AE(settings.ae_title)
        entity.require_calling_aet, entity.require_called_aet = settings.callers, True
        entity.maximum_associations, entity.network_timeout = MAX_ASSOCIATIONS, IDLE_SECONDS
        entity.maximum_pdu_size = 2**17
        entity.add_supported_context(Verification)
        handlers = [
            (evt.EVT_REQUESTED, _prefer_readable),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_REJECTED, _log_refusal),
        ]
        return listening(settings, entity, handlers)

    def _store(self, event: evt.Event) -> int:
        request = cast(C_STORE, event.request)
        incoming = cast(Incoming, request._dataset_file)
        try:
            self._keep(incoming, str(request.AffectedSOPClassUID), str(request.AffectedSOPInstanceUID))
        except (OSError, Unavailable) as error:
            log.error("an object was refused for lack of resources: %s", error)
            return OUT_OF_RESOURCES
        except InvalidInput as error:
            log.error("an object was refused: %s", error)
            return CANNOT_UNDERSTAND
        finally:
            incoming.close()
        return SUCCESS

    def _keep(self, incoming: Incoming, sop_class: str, uid: str) -> None:
        if self._ledger.is_result(uid):
            return self._ledger.skip(uid, OUR_RESULT)
        if sop_class not in PICTURE_CLASSES:
            return self._ledger.skip(uid, OTHER_CLASS)
        path = incoming.settle()
        with path.open("rb") as file:
            header = header_of(read_tags(file))
        # Images of another organ are spooled, so that their study's result can count them.
        if header.skipped and header.skipped not in (OTHER_ORGAN, UNCLEAR_ORGAN):
            return self._ledger.skip(uid, header.skipped)
        # Even if its pixels cannot be read: the study must then fail, and not be scored without it.
        return self._ledger.arrive(
            header, self._settings.quiet_seconds, lambda study: self._spool.add(study, header.uid, path)
        )


def _prefer_readable(event: evt.Event) -> None:
    """pynetdicom takes the first transfer syntax that is proposed."""
    for context in getattr(event.assoc.requestor.primitive, "presentation_context_definition_list", ()):
        context.transfer_syntax = sorted(
            context.transfer_syntax, key=lambda one: one not in READABLE_SYNTAXES
        )


def _log_refusal(event: evt.Event) -> None:
    request = event.assoc.requestor.primitive
    titles = (getattr(request, name, "") for name in ("calling_ae_title", "called_ae_title"))
    log.warning("an association from %s to %s was refused: %s", *titles, reason_for_refusal(event.assoc))
