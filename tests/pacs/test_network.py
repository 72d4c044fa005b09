"""TLS, stalled peers and transfer syntaxes."""

import socket
import subprocess
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from pydicom import uid
from pynetdicom import AE, evt

from endorank.pacs import network
from endorank.pacs.settings import PacsSettings, Peer
from support.dicom import (
    instance,
)
from support.pacs import storescu
from support.servers import free_port, program


def test_tls_both_ways(bridge, study, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [program("openssl"), *make.split(), "-out", cert, "-keyout", key], check=True, capture_output=True
    )
    itself = {"ae_title": "ENDORANK", "host": "127.0.0.1", "port": bridge.port, "tls": True}
    bridge.start(tls_cert=str(cert), tls_key=str(key), tls_ca=str(cert), destination=itself)
    assert storescu(bridge.port, study[0]).returncode
    assert storescu(bridge.port, study[0], options=["+tla", "+cf", cert]).returncode
    assert not bridge.spooled()
    assert "a TLS handshake with 127.0.0.1 failed" in bridge.log.read_text()
    with socket.create_connection(("127.0.0.1", bridge.port)) as stalled:
        stalled.send(b"\x16")
        assert storescu(bridge.port, study[0], options=["+tls", key, cert, "+cf", cert]).returncode == 0
    assert bridge.score().why == "revision 1 sent"
    assert bridge.ledger.skipped() == {"a result of endorank": 2}


@pytest.mark.timeout(30)
def test_a_peer_that_stalls_inside_a_message_is_dropped(monkeypatch):
    monkeypatch.setattr(network, "STALL_SECONDS", 0.5)
    settings, entity, over = PacsSettings(port=free_port()), AE("ENDORANK"), threading.Event()
    image = instance(np.zeros((3000, 3000, 3), np.uint8))  # more than the sockets buffer
    entity.add_supported_context(image.SOPClassUID)
    stop_reading = (evt.EVT_PDU_RECV, lambda event: event.pdu.pdu_type == 4 and over.wait())
    with network.listening(settings, entity, [stop_reading]), ExitStack() as stack:
        stack.callback(over.set)
        with socket.create_connection(("127.0.0.1", settings.port)) as sender:
            sender.send(b"\x01\x00\x00")
            assert sender.recv(1) == b""
        itself = Peer(ae_title="ENDORANK", host="127.0.0.1", port=settings.port)
        with network.associated(settings, itself, image.SOPClassUID) as association:
            assert "Status" not in association.send_c_store(image)


def test_a_readable_transfer_syntax_is_preferred(bridge):
    bridge.start()
    sender = AE("SCOPE")
    sender.add_requested_context(uid.VLEndoscopicImageStorage, [uid.HTJ2K, uid.ExplicitVRLittleEndian])
    association = sender.associate("127.0.0.1", bridge.port, ae_title="ENDORANK")
    accepted = association.accepted_contexts[0].transfer_syntax
    association.release()
    assert accepted == [uid.ExplicitVRLittleEndian]
