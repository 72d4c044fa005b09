"""Deleting a patient from the bridge, and discarding a study."""

from support.dicom import (
    ACCESSION,
    PATIENT_ID,
    STUDY_UID,
    instance,
    mucosa,
    saved,
)
from support.pacs import Orthanc


def test_a_deleted_patient_leaves_no_trace_and_another_stays(bridge, service, study, tmp_path):
    other = instance(
        mucosa(3), StudyInstanceUID="2.25.2", PatientID="B", PatientName="B", AccessionNumber="B"
    )
    document = instance(mucosa(4), Modality="DOC")
    bridge.start()
    bridge.send(study[0], saved(other, tmp_path / "other"), saved(document, tmp_path / "document"))
    bridge.score()
    bridge.send(study[1])
    (entry,) = bridge.ledger.find(PATIENT_ID)
    bridge.ledger.note_import("FOLDER-NAME", entry.patient)

    assert "an admin's" in bridge.run("delete-patient", PATIENT_ID, "--yes", status=1).stderr
    assert len(bridge.spooled()) == 1
    deleted = service.run("pacs", "delete-patient", PATIENT_ID, "--yes", "--config", tmp_path / "pacs.yaml")
    assert "Deleted 1 studies, 1 frames" in deleted.stdout
    left = b"".join(file.read_bytes() for file in bridge.state.rglob("*") if file.is_file())
    for trace in ("Plantedname", PATIENT_ID, ACCESSION, STUDY_UID, document.SOPInstanceUID, entry.patient):
        assert trace.encode() not in left
    (kept,) = bridge.ledger.entries()
    assert [info.patient_id for info in service.admin.studies()] == [kept.patient]
    assert len(bridge.ledger.revisions(kept.study)) == 1


def test_deletion_follows_a_study_whose_patient_id_was_corrected(bridge, service, study, tmp_path):
    bridge.start()
    bridge.send(study[0])
    bridge.score()
    bridge.send(saved(instance(mucosa(3), PatientID="CORRECTED"), tmp_path / "corrected"))
    assert len(list(service.admin.studies())) == 1
    service.run("pacs", "delete-patient", "CORRECTED", "--yes", "--config", tmp_path / "pacs.yaml")
    assert list(service.admin.studies()) == []


def test_a_delivered_study_that_was_forgotten_can_be_delivered_again(bridge, study, tmp_path):
    with Orthanc(bridge.port) as orthanc:
        bridge.start(destination=orthanc.peer, max_attempts=1)
        bridge.send(study[0])
        bridge.score()
        bridge.send(saved(instance(mucosa(2), PatientID="ANOTHER"), tmp_path / "stray"))
        bridge.score("failed")
        bridge.run("discard", ACCESSION, "--forget")
        bridge.send(study[1])
        assert bridge.score().why == "revision 2 sent"
        assert len(orthanc.results()) == 4
