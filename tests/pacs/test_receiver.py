"""What the bridge accepts and keeps, when DCMTK sends it."""

from types import SimpleNamespace

import pytest

from endorank.media.anatomy import OTHER_ORGAN, UNCLEAR_ORGAN
from endorank.media.sources import identify
from endorank.pacs.ledger import Ledger
from endorank.pacs.receiver import Receiver
from endorank.pacs.settings import PacsSettings
from endorank.pacs.spool import Spool
from support.dicom import instance, mucosa, saved
from support.pacs import storescu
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
