"""C-STORE and C-ECHO. Success is answered only once the file and its ledger entry are durable."""

import logging
from contextlib import AbstractContextManager
from typing import cast

from pydicom.uid import DeflatedExplicitVRLittleEndian
from pynetdicom import AE, _config, dimse_messages, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from endorank.errors import InvalidInput, Unavailable
from endorank.media.anatomy import OTHER_ORGAN, UNCLEAR_ORGAN
from endorank.media.dicom import READABLE_SYNTAXES
from endorank.media.dicom_frames import NATIVE_SYNTAXES
from endorank.media.header import OTHER_CLASS, OUR_RESULT, PICTURE_CLASSES, header_of, read_tags
from endorank.pacs.ledger import Ledger
from endorank.pacs.network import listening, reason_for_refusal
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Incoming, Spool

SUCCESS = 0x0000
OUT_OF_RESOURCES = 0xA700
CANNOT_UNDERSTAND = 0xC000

# A deflated object can be read only whole, in memory, and every sender can inflate it.
ACCEPTED_SYNTAXES = READABLE_SYNTAXES - {DeflatedExplicitVRLittleEndian}
MAX_PDU_BYTES = 2**17
MAX_ASSOCIATIONS = 32
IDLE_SECONDS = 900  # between images: an endoscope may hold one association for a whole examination

log = logging.getLogger(__name__)


class Receiver:
    """The bridge's storage SCP: it spools each image that is sent to it, and notes it in the ledger.

    There can be one in a process, since pynetdicom's settings are global.
    """

    def __init__(self, settings: PacsSettings, ledger: Ledger, spool: Spool) -> None:
        self._settings = settings
        self._ledger = ledger
        self._spool = spool

    def listening(self) -> AbstractContextManager[None]:
        """Accept associations in the background, for the length of a `with` block."""
        settings = self._settings
        if not settings.callers:  # to pynetdicom, an empty list means anyone
            raise InvalidInput("no one may send: set allowed_ae_titles, source or destination")
        calls_with_tls = any(peer and peer.tls for peer in (settings.source, settings.destination))
        if settings.tls_ca and not settings.tls_cert and not calls_with_tls:
            raise InvalidInput("listening with TLS needs tls_cert and tls_key")
        _config.UNRESTRICTED_STORAGE_SERVICE = True  # every class, even a private one
        _config.STORE_RECV_CHUNKED_DATASET = True  # into a file, not into memory
        # Have pynetdicom write each object to an `Incoming`. Its own temporary file lies outside our folder,
        # and drops the connection when the disk is full.
        vars(dimse_messages)["NamedTemporaryFile"] = self._new_incoming
        handlers = [
            (evt.EVT_REQUESTED, _choose_syntaxes),
            (evt.EVT_C_STORE, self._store),
            (evt.EVT_REJECTED, _log_refusal),
        ]
        return listening(settings, self._entity(), handlers)

    def _entity(self) -> AE:
        entity = AE(self._settings.ae_title)
        entity.require_calling_aet = self._settings.callers
        entity.require_called_aet = True
        entity.maximum_associations = MAX_ASSOCIATIONS
        entity.network_timeout = IDLE_SECONDS
        entity.maximum_pdu_size = MAX_PDU_BYTES
        entity.add_supported_context(Verification, sorted(NATIVE_SYNTAXES & ACCEPTED_SYNTAXES))
        return entity

    def _new_incoming(self, **_: object) -> Incoming:
        return Incoming(self._spool.incoming, self._settings.min_free_megabytes * 10**6)

    def _store(self, event: evt.Event) -> int:
        """Handle a C-STORE whose object has been written to a file, and return its status."""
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
        """Spool an object for its study, or else note why it is skipped."""
        if self._ledger.is_result(uid):
            self._ledger.skip(uid, OUR_RESULT)
            return
        if sop_class not in PICTURE_CLASSES:
            self._ledger.skip(uid, OTHER_CLASS)
            return
        path = incoming.finish()
        with path.open("rb") as file:
            header = header_of(read_tags(file))
        # Images of another organ are spooled, so that their study's result can count them.
        if header.skipped and header.skipped not in (OTHER_ORGAN, UNCLEAR_ORGAN):
            self._ledger.skip(uid, header.skipped)
            return
        # Even if its pixels cannot be read: the study must then fail, and not be scored without it.
        self._ledger.arrive(
            header, self._settings.quiet_seconds, spool=lambda study: self._spool.add(study, header.uid, path)
        )


def _choose_syntaxes(event: evt.Event) -> None:
    """Pick each context's transfer syntax: the first one proposed that we can read.

    This edits the request, since pynetdicom's unrestricted service accepts the first syntax of every context.
    """
    request = cast(A_ASSOCIATE, event.assoc.requestor.primitive)
    for context in request.presentation_context_definition_list:
        accepted = [syntax for syntax in context.transfer_syntax if syntax in ACCEPTED_SYNTAXES]
        if accepted:
            context.transfer_syntax = [accepted[0]]
        elif context.abstract_syntax in PICTURE_CLASSES:
            # Verification is negotiated as usual, so the answer is "transfer syntaxes not supported",
            # and the sender converts. An answer names its context by number, and not by class.
            context.abstract_syntax = Verification


def _log_refusal(event: evt.Event) -> None:
    request = cast(A_ASSOCIATE, event.assoc.requestor.primitive)
    log.warning(
        "an association from %s to %s was refused: %s",
        request.calling_ae_title,
        request.called_ae_title,
        reason_for_refusal(event.assoc),
    )
