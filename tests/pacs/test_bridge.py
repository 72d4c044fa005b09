"""The bridge, against a real gateway, Orthanc and DCMTK."""

import io
import json
import resource
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import dcmread, uid
from pynetdicom import AE, evt

from endorank.client import Capture
from endorank.errors import InvalidInput, NotFound, NotReady
from endorank.frames.cleaning import clean, stored_pixels
from endorank.frames.masks import Mask
from endorank.pacs.pull import pull
from endorank.pacs.receiver import MAX_ASSOCIATIONS
from endorank.registry import promotions
from endorank.studies.intake import Intake
from support.dicom import (
    ACCESSION,
    NAME,
    PATIENT_ID,
    STUDY_DATE,
    STUDY_UID,
    compressed,
    filmed,
    instance,
    mucosa,
    paperwork,
    saved,
    wrapped,
    written,
)
from support.pacs import FORWARD_EVERYTHING, Orthanc, assert_valid, dcmtk, items, named, number, storescu
from support.pictures import encoded
from support.servers import eventually, free_port
from support.service import environment

FRAMES = 3 + 10  # of `study`


def test_a_study_gets_one_report_and_one_picture_and_no_loop(bridge, service, study, tmp_path):
    with Orthanc(bridge.port, FORWARD_EVERYTHING) as orthanc:
        bridge.start(destination=orthanc.peer)
        orthanc.store(*reversed(study))
        eventually(lambda: len(bridge.spooled()) == 4 and bridge.ledger.entries()[0].changes == 4)
        bridge.run("score", ACCESSION)
        eventually(lambda: bridge.ledger.skipped() == {"a result of endorank": 2})
        assert bridge.settled().why == "revision 1 sent"
        assert not bridge.spooled()
        assert len(json.loads(orthanc.get("studies"))) == 1
        report, picture = (dcmread(io.BytesIO(data)) for data in orthanc.results())

        (info,) = service.admin.studies()
        curve = service.admin.study(info.study_id).curve
        assert [frame.time_seconds for frame in curve.frames] == [None] * 3 + [at / 5 for at in range(10)]
        assert number(report, "WORST") == pytest.approx(curve.summary.worst_score, abs=1e-4)
        assert (number(report, "FRAMES"), number(report, "FPS")) == (FRAMES, 5)
        assert [number(report, code) for code in ("IMPROVED", "BURDEN", "PGRADE3")] == pytest.approx(
            [
                curve.summary.improved_probability,
                curve.summary.burden,
                curve.summary.worst_grade_probabilities[3],
            ],
            abs=1e-4,
        )
        assert named(report, "EVALUABLE")[0].TextValue == "yes"
        assert {item.TextValue for item in named(report, "111003")} == {info.model_id}
        assert "acquisition time" in named(report, "METHOD")[0].TextValue
        link = f"http://127.0.0.1:8050/studies/{info.study_id}"
        assert named(report, "LINK")[0].TextValue == link
        worst = next(item for item in items(report) if item.ValueType == "IMAGE").ReferencedSOPSequence[0]
        assert worst.ReferencedSOPInstanceUID == dcmread(study[3]).SOPInstanceUID
        assert worst.ReferencedFrameNumber == 1 + 5 * (curve.summary.worst_frames[0] - 3)
        for result in (report, picture):
            assert (result.PatientName, result.PatientID, result.AccessionNumber) == (
                NAME,
                PATIENT_ID,
                ACCESSION,
            )
            assert "RESEARCH USE ONLY" in result.SeriesDescription
        found = bridge.run("lookup", PATIENT_ID).stdout
        assert link in found and info.patient_id in found

        bridge.send(*study, saved(instance(paperwork()), tmp_path / "form"))
        assert bridge.score().why == "revision 1 sent"
        assert len(list(service.admin.studies())) == 1

        orthanc.store(saved(instance(mucosa(30), AcquisitionTime="095900"), tmp_path / "late"))
        eventually(lambda: bridge.ledger.entries()[0].state == "waiting")
        assert bridge.score().why == "revision 2 sent"
        (latest,) = service.admin.studies()
        revised = service.admin.study(latest.study_id).curve
        assert [frame.key for frame in revised.frames[1:]] == [frame.key for frame in curve.frames]
        results = orthanc.results()
        earlier = dcmread(io.BytesIO(results[2])).PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0]
        assert earlier.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == report.SOPInstanceUID
        assert len(results) == 4
        for data in results:
            assert_valid(data, tmp_path)


GATEWAY_THAT_DIES = """
import os, signal, time
from endorank.settings import Settings
from endorank.studies.intake import Intake
from support.service import Service

add = Intake.add
def add_and_die(self, captures):
    add(self, captures)
    os.kill(os.getpid(), signal.SIGKILL)
Intake.add = add_and_die
service = Service(Settings())
time.sleep(300)
"""
ORTHANC_THAT_DIES_AT_THE_PICTURE = """
function ReceivedInstanceFilter(tags)
  if tags.Modality == 'OT' then os.execute('mkdir died && kill -9 $PPID') end
  return true
end
"""


def test_killing_each_part_midway_loses_and_duplicates_nothing(bridge, service, study, monkeypatch):
    with Orthanc(bridge.port, ORTHANC_THAT_DIES_AT_THE_PICTURE) as orthanc:
        bridge.start(destination=orthanc.peer)
        bridge.send(*study[:2])
        bridge.start()
        bridge.send(*study[2:])

        service.stop()
        variables = environment(port=service.settings.port) | {"PYTHONPATH": str(Path(__file__).parents[1])}
        with subprocess.Popen([sys.executable, "-c", GATEWAY_THAT_DIES], env=variables) as gateway:
            eventually(lambda: bridge.ledger.request(STUDY_UID) or gateway.poll() is not None, 200)
        assert gateway.returncode == -9
        (partial,) = service.platform.studies.stored.page().studies
        assert partial.frames_received and not partial.complete

        with monkeypatch.context() as patch:
            patch.setattr(Intake, "finish", lambda *_: bridge.kill() or 1 / 0)
            service.start()
            bridge.process.wait(90)
        bridge.start()

        assert orthanc.process.wait(90) == -9
        eventually(lambda: "ORTHANC" in bridge.ledger.entries()[0].why)
        bridge.kill()
        orthanc.start()
        (report,) = orthanc.results()
        bridge.start()
        assert bridge.settled().why == "revision 1 sent"
        assert len(results := orthanc.results()) == 2 and results[0] == report
    (info,) = service.admin.studies()
    assert (info.complete, info.frames_received) == (True, FRAMES)


def test_a_pull_gets_every_instance_or_says_so(bridge, service, study, tmp_path):
    with Orthanc(bridge.port) as orthanc:
        orthanc.store(*study, saved(instance(mucosa(1), uid.CTImageStorage), tmp_path / "ct"))
        bridge.start(source=orthanc.peer, min_free_megabytes=10**9, max_attempts=1)
        with pytest.raises(NotReady, match=r"[45] of 5 instances did not arrive"):
            pull(bridge.settings, bridge.ledger, STUDY_UID)
        assert "have not arrived" in bridge.score("failed").why
        with pytest.raises(NotFound):
            pull(bridge.settings, bridge.ledger, "ACC-0")
        with pytest.raises(InvalidInput, match="wildcard"):
            pull(bridge.settings, bridge.ledger, "ACC*")

        bridge.start(min_free_megabytes=0)
        assert "All 5 instances" in bridge.run("pull", ACCESSION).stdout
        assert bridge.settled().why == "revision 1 scored; no destination is set"
        assert [info.frames_received for info in service.admin.studies()] == [FRAMES]

        tags = {"SpecificCharacterSet": "ISO_IR 192", "AccessionNumber": "Å-1", "StudyInstanceUID": "2.25.2"}
        orthanc.store(saved(instance(mucosa(2), **tags), tmp_path / "accented"))
        assert list(pull(bridge.settings, bridge.ledger, "Å-1").values()) == [1]


def test_refusals_and_failures_are_visible(bridge, service, study, tmp_path):
    nobody = {"ae_title": "GONE", "host": "127.0.0.1", "port": free_port()}
    bridge.start(destination=nobody, max_attempts=2)
    echo = [dcmtk("echoscu"), "-aec", "ENDORANK", "127.0.0.1", str(bridge.port), "-aet"]
    for _ in range(MAX_ASSOCIATIONS + 1):  # as a monitor does
        socket.create_connection(("127.0.0.1", bridge.port)).close()
    assert subprocess.run([*echo, "SCOPE"]).returncode == 0
    eventually(lambda: "results will wait, because they cannot be sent: GONE" in bridge.log.read_text())
    assert "Calling AE Title Not Recognized" in storescu(bridge.port, study[0], calling="OTHER").stderr
    eventually(lambda: "OTHER to ENDORANK was refused: Calling AE title" in bridge.log.read_text())
    assert "another bridge" in bridge.run("serve", status=1).stderr

    resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (200_000, -1))  # a write fails halfway
    assert "OutOfResources" in storescu(bridge.port, study[0]).stderr
    assert not bridge.spooled() and not bridge.ledger.entries()
    resource.prlimit(bridge.process.pid, resource.RLIMIT_FSIZE, (-1, -1))

    bridge.send(study[0])
    assert "gave up after 2 attempts: GONE" in bridge.score("failed").why

    short = dcmread(study[3])
    short.NumberOfFrames = 80
    bridge.send(saved(short, tmp_path / "short"))
    bridge.score("failed")
    status = bridge.run("status").stdout
    assert "50 of 80 frames" in status and "0 waiting, 0 done, 1 failed" in status

    bridge.send(study[3], saved(instance(mucosa(2), PatientID="ANOTHER"), tmp_path / "stray"))
    assert "different patients" in bridge.score("failed").why
    bridge.run("discard", ACCESSION)
    assert not bridge.spooled()
    assert [info.frames_received for info in service.admin.studies() if info.complete] == [1]


def test_the_quiet_period_days_and_a_new_model(bridge, service, study, model, tmp_path):
    bridge.start(quiet_seconds=0.1)
    for at, file in enumerate(
        [
            study[0],
            saved(instance(mucosa(3), StudyInstanceUID="2.25.2", StudyDate="20240616"), tmp_path / "2"),
        ]
    ):
        bridge.send(file)
        bridge.settled()
        assert next(service.admin.studies()).day == 30 * at
    assert len({info.patient_id for info in service.admin.studies()}) == 1

    other = model.amended(mask_seed=7)
    promotions.push(service.platform.database, service.platform.models.put(other), "admin")
    for _ in range(2):
        bridge.ledger.request(STUDY_UID)
        assert bridge.settled().why.startswith("revision 2")
    assert [info.model_id for info in service.admin.studies()] == [other.id, model.id]


def test_odd_tags_and_a_video_with_nothing_to_score(bridge, tmp_path):
    tags = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientName": "Ångström",
        "PatientSex": "U",
        "PatientID": "",
    }
    dark = wrapped(filmed([mucosa(1) // 20] * 10, tmp_path / "dark.mp4"), 10, StudyDate="", **tags)
    with Orthanc(bridge.port) as orthanc:
        bridge.start(destination=orthanc.peer, max_attempts=1)
        bridge.send(saved(dark, tmp_path / "dark"))
        assert bridge.score().why == "revision 1 sent"
        report, picture = (dcmread(io.BytesIO(data)) for data in orthanc.results())
    assert report.PatientName == picture.PatientName == "Ångström"
    assert number(report, "ASSESSABLE") == 0 and not named(report, "WORST")
    assert "ngstr" not in bridge.log.read_text()


def test_a_planted_name_reaches_neither_store_nor_database_nor_logs(bridge, service, tmp_path, caplog):
    caplog.set_level("DEBUG", "endorank")
    cyan, exif = (0, 255, 255), Image.Exif()  # a colour that mucosa lacks
    exif[0x010E] = NAME

    def in_margin(seed):
        return written(mucosa(seed), NAME.replace("^", "\n"), (2, 120), cyan)

    def jpeg(pixels):
        return encoded(pixels, "JPEG", exif=exif, comment=NAME, quality=95)

    def has_text(pixels):
        return (pixels[..., 2].astype(int) - pixels[..., 0] > 80).any()

    in_field = written(in_margin(1), NAME[0], (190, 60), cyan)  # too short to be found, so it needs the mask
    assert has_text(clean(jpeg(in_field)).pixels)
    masks = [{"left": 0.45, "top": 0.17, "right": 0.85, "bottom": 0.27}]
    video = filmed([in_margin(2)] * 5 + [paperwork()[:312, :404]] * 5, tmp_path / "clip.mp4")
    images = [
        compressed(instance(in_field, StationName="ROOM2"), uid.JPEGBaseline8Bit, [jpeg(in_field)]),
        wrapped(video, 10),
        instance(paperwork((240, 190, 180), darkest=0.7), uid.SecondaryCaptureImageStorage),
    ]
    files = [saved(image, tmp_path / "export" / NAME / str(at)) for at, image in enumerate(images)]
    assert has_text(in_margin(3)) and NAME.encode() in jpeg(in_margin(3))

    bridge.start(devices=[{"station": "room2", "masks": masks}])
    bridge.send(*files)
    pseudonym = bridge.score().patient
    bridge.run("preview", files[0], "--out", tmp_path / "preview.png")
    assert has_text(np.asarray(Image.open(tmp_path / "preview.png"))[:, :770])
    assert not has_text(np.asarray(Image.open(tmp_path / "preview.png"))[:, 900:])
    service.run("score", files[0], "--server", service.address, "--config", tmp_path / "pacs.yaml")
    service.admin.stream_study("direct", [Capture(index=0, image=jpeg(in_margin(3)))])
    (tmp_path / "export" / "still.jpg").write_bytes(jpeg(in_margin(4)))
    service.run("import", tmp_path / "export", "--config", tmp_path / "pacs.yaml")
    assert service.admin.campaign().pool.patients == 2

    stored = [file for file in service.settings.home.rglob("*") if file.is_file()]
    frames = [service.platform.frames.pixels(file.stem) for file in stored if file.suffix in (".png", ".jpg")]
    assert len(frames) == 4
    assert not any(has_text(frame) or frame.shape[0] > 300 for frame in frames)
    everything = b"".join(file.read_bytes() for file in [*stored, bridge.log]) + caplog.text.encode()
    assert pseudonym.encode() in everything
    for secret in ("Plantedname", PATIENT_ID, ACCESSION, STUDY_UID, STUDY_DATE, "2024-05-17"):
        assert secret.encode() not in everything


def test_the_services_masks_reach_the_bridge_and_a_revision_replaces_the_last(
    bridge, service, study, tmp_path
):
    bridge.start()
    bridge.send(study[0])
    bridge.score()
    service.settings.masks = (Mask(left=0.5, top=0.4, right=0.7, bottom=0.6),)
    corrected = dcmread(study[0])
    corrected.PatientID = "CORRECTED"
    bridge.send(saved(corrected, tmp_path / "corrected"))
    entry = bridge.score()

    (info,) = service.admin.studies()
    assert (info.patient_id, entry.patient_id) == (entry.patient, "CORRECTED")
    assert not stored_pixels(service.admin.frame_png(info.study_id, 0))[144, 144].any()
    assert len(list(service.platform.objects.names("v1/frames/"))) == 1
    bridge.run("preview", study[0], "--out", tmp_path / "preview.png")
    assert (np.asarray(Image.open(tmp_path / "preview.png"))[..., :3] == (0, 255, 0)).all(axis=2).any()

    service.admin.delete_patient(info.patient_id)
    bridge.send(study[1])
    bridge.score("failed")
    bridge.run("discard", ACCESSION)
    bridge.ledger.request(STUDY_UID)
    assert "deleted on the platform" in bridge.settled("failed").why
    assert list(service.admin.studies()) == []

    bridge.run("discard", ACCESSION, "--forget")
    bridge.send(study[1])
    bridge.score()
    assert [info.frames_received for info in service.admin.studies()] == [1]


def test_an_archive_that_keeps_no_reports_gets_the_picture(bridge, study):
    stored, archive = [], AE("ARCHIVE")
    archive.add_supported_context(uid.SecondaryCaptureImageStorage)
    handlers = [(evt.EVT_C_STORE, lambda event: stored.append(event.dataset.Modality) or 0)]
    server = archive.start_server(("127.0.0.1", port := free_port()), block=False, evt_handlers=handlers)
    try:
        bridge.start(destination={"ae_title": "ARCHIVE", "host": "127.0.0.1", "port": port})
        bridge.send(study[0])
        assert "does not accept reports" in bridge.score().why
    finally:
        server.shutdown()
    assert stored == ["OT"]


def test_a_gastroscopy_gets_no_grade_and_a_combined_examination_says_what_was_left_out(
    bridge, service, tmp_path
):
    def image(seed, severity, part):
        return saved(instance(mucosa(seed, severity), BodyPartExamined=part), tmp_path / part)

    with Orthanc(bridge.port) as orthanc:
        bridge.start(destination=orthanc.peer, max_attempts=1)
        bridge.send(upper := image(1, 3, "ESOPHAGUS"))
        assert bridge.score().why == "not scored: its images are of another organ or procedure"
        assert (list(service.admin.studies()), orthanc.results(), bridge.spooled()) == ([], [], [])

        bridge.send(upper, image(2, 1, "COLON"))
        bridge.score()
        report, _ = (dcmread(io.BytesIO(data)) for data in orthanc.results())
    assert (number(report, "FRAMES"), number(report, "OTHERORGAN")) == (1, 1)
    assert "not known to be of the colon: 1" in named(report, "METHOD")[0].TextValue


def test_an_image_that_is_relabelled_as_another_organ_takes_its_grade_with_it(bridge, service, tmp_path):
    image = instance(mucosa(1))
    bridge.start()
    bridge.send(saved(image, tmp_path / "a"))
    bridge.score()
    image.BodyPartExamined = "ESOPHAGUS"
    bridge.send(saved(image, tmp_path / "a"))
    bridge.score()
    assert list(service.admin.studies()) == []
    bridge.send(saved(instance(mucosa(2), BodyPartExamined="COLON"), tmp_path / "b"))
    assert bridge.score().why.startswith("revision 2 scored")
