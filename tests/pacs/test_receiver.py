"""What the bridge accepts and keeps, when DCMTK sends it."""

import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
from pydicom import uid
from pynetdicom import AE

from endorank.media.anatomy import OTHER_ORGAN, UNCLEAR_ORGAN
from endorank.media.sources import identify
from endorank.pacs.ledger import Ledger
from endorank.pacs.receiver import Receiver
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Spool
from support.dicom import instance, mucosa, saved
from support.pacs import dcmtk, storescu
from support.servers import free_port


@pytest.fixture
def receiver(tmp_path, monkeypatch):
    # The receiver changes these for the whole process; this puts them back afterwards.
    monkeypatch.setattr("pynetdicom._config.UNRESTRICTED_STORAGE_SERVICE", False)
    monkeypatch.setattr("pynetdicom._config.STORE_RECV_CHUNKED_DATASET", False)
    state = tmp_path / "state"
    settings = PacsSettings(state=state, port=free_port(), allowed_ae_titles=["SCOPE"], min_free_megabytes=0)
    ledger = Ledger(state)
    spool = Spool(state)

    def spooled():
        return [identify(file) for entry in ledger.entries() for file in spool.files(entry.study)]

    with Receiver(settings, ledger, spool).listening():
        yield SimpleNamespace(port=settings.port, ledger=ledger, spooled=spooled)


def test_images_of_other_organs_stay_with_their_study(receiver, tmp_path):
    images = [
        instance(mucosa(1), BodyPartExamined="COLON"),
        instance(mucosa(1), BodyPartExamined="ESOPHAGUS"),
        instance(mucosa(1), StudyDescription="EGD and colonoscopy"),
        instance(mucosa(1), Modality="DOC"),
    ]
    files = [saved(image, tmp_path / str(at)) for at, image in enumerate(images)]
    assert storescu(receiver.port, *files).returncode == 0
    assert {source.header.skipped for source in receiver.spooled()} == {None, OTHER_ORGAN, UNCLEAR_ORGAN}
    assert receiver.ledger.skipped() == {"a document": 1}


@pytest.mark.parametrize("proposal", ["-xd", "-xb", "-xi"])
def test_dcmtk_sends_what_can_be_read_whatever_it_prefers(proposal, receiver, tmp_path):
    file = saved(instance(mucosa(1)), tmp_path / "a")
    subprocess.run([dcmtk("dcmconv"), "+td", file, tmp_path / "deflated"], check=True)
    for sent in (file, tmp_path / "deflated"):
        assert storescu(receiver.port, sent, options=[proposal]).returncode == 0
        (source,) = receiver.spooled()
        assert source.pixel_tags.syntax != uid.DeflatedExplicitVRLittleEndian
        assert np.array_equal(next(source.pictures(5)).pixels, mucosa(1))


def test_unreadable_syntaxes_are_rejected_for_pictures_only(receiver):
    picture, private = uid.VLEndoscopicImageStorage, "2.25.7"
    proposals = [
        (picture, [uid.HTJ2K], "Transfer Syntax(es) Not Supported"),
        (picture, [uid.DeflatedExplicitVRLittleEndian], "Transfer Syntax(es) Not Supported"),
        (picture, [uid.HTJ2K, uid.JPEGBaseline8Bit, uid.ExplicitVRLittleEndian], uid.JPEGBaseline8Bit),
        (picture, [uid.ExplicitVRLittleEndian, uid.JPEGBaseline8Bit], uid.ExplicitVRLittleEndian),
        (uid.CTImageStorage, [uid.HTJ2K], uid.HTJ2K),
        (private, [uid.HTJ2K], uid.HTJ2K),
    ]
    sender = AE("SCOPE")
    for sop_class, syntaxes, _ in proposals:
        sender.add_requested_context(sop_class, syntaxes)
    association = sender.associate("127.0.0.1", receiver.port, ae_title="ENDORANK")
    association.release()
    answers = {context.context_id: context.transfer_syntax[0] for context in association.accepted_contexts}
    answers |= {context.context_id: context.status for context in association.rejected_contexts}
    assert [answers[number] for number in sorted(answers)] == [expected for _, _, expected in proposals]
