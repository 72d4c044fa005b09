"""score, import and inspect on video and DICOM."""

import json

import pytest

from endorank.datasets.listing import list_entries
from endorank.ingest.pooling import PoolImport
from endorank.media.reader import Reader
from endorank.media.sources import identify
from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings
from support.dicom import (
    ACCESSION,
    NAME,
    PATIENT_ID,
    STUDY_UID,
    filmed,
    instance,
    mucosa,
    paperwork,
    saved,
    wrapped,
)
from support.pictures import encoded, real_data
from support.service import endorank


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Four seconds, with another picture every fifth of a second."""
    return filmed([mucosa(at // 5) for at in range(100)], tmp_path_factory.mktemp("clip") / "clip.mp4")


def test_several_studies_give_several_curves_and_a_cut_one_gives_none(service, model_folder, clip, tmp_path):
    saved(wrapped(clip, 100), tmp_path / "in" / "A")
    saved(instance(mucosa(1), StudyInstanceUID="2.25.2"), tmp_path / "in" / "B")
    cut = saved(instance(mucosa(2), StudyInstanceUID="2.25.3"), tmp_path / "in" / "C")
    cut.write_bytes(cut.read_bytes()[:-100])
    (tmp_path / "in" / "D").write_bytes(cut.read_bytes()[:300])
    command = ("score", tmp_path / "in", "--json", "--fps", 1)
    here = endorank(*command, "--model", model_folder, "--out", tmp_path / "out", status=1)
    assert f"{cut}: the DICOM file is truncated" in here.stderr
    assert f"error: {tmp_path / 'in' / 'D'}" in here.stderr
    video, still = map(json.loads, here.stdout.splitlines())
    assert (video["fps"], video["ordered_by"]) == (1, "series and instance number")
    assert [frame["time_seconds"] for frame in video["frames"]] == [0, 1, 2, 3]
    assert still["summary"]["frames_assessable"] == 1
    assert [file.parent.name for file in sorted(tmp_path.glob("out/*/curve.png"))] == ["1", "2"]

    there = json.loads(service.run(*command, "--server", service.address, status=1).stdout.splitlines()[0])
    assert [frame["key"] for frame in there["frames"]] == [frame["key"] for frame in video["frames"]]


def test_four_encodings_of_a_real_still_score_alike(service):
    """Their tags say that they are of the upper tract, so they are read past that check."""
    for still in ("VL1", "VL2"):
        files = sorted(real_data("dicom").glob(f"{still}_*"))
        readings = Reader(5, masks=lambda _: ()).read(map(identify, files))
        captures = [reading.capture(index, None) for index, reading in enumerate(readings)]
        rows = service.admin.stream_study(still, captures).curve.frames
        frames = {file.stem[-4:]: row for file, row in zip(files, rows, strict=True)}
        assert frames["J2KR"].key == frames["_RLE"].key == frames["_UNC"].key
        assert frames["J2KI"].score == pytest.approx(frames["_UNC"].score, abs=0.25)


def test_import_thins_video_evenly_and_keeps_stills(service, clip, tmp_path):
    saved(wrapped(clip, 100), tmp_path / "in" / "one" / "A")
    saved(instance(mucosa(40)), tmp_path / "in" / "two" / "B")
    selection = PoolImport(list_entries(tmp_path / "in"), cap=5, fps=5, bridge_config=None, note=print)
    sent = list(selection.send(service.admin, plain=False))
    assert [origin.seconds and int(origin.seconds) for origin in sent] == [0, 1, 2, 3, None]
    (pseudonym,) = (row[1] for row in Ledger(PacsSettings().state).imported(PATIENT_ID))
    assert service.admin.delete_patient(pseudonym).frames == 5

    assert "6       added" in service.run("import", clip, "--max-per-patient", 6).stdout
    assert "6       already there" in service.run("import", clip, "--max-per-patient", 6).stdout
    assert service.admin.campaign().pool.patients == 1


def test_inspect_tells_what_can_be_read_and_nothing_of_the_patient(clip, tmp_path):
    folder = tmp_path / NAME
    saved(wrapped(clip, 100, StationName="ROOM2"), folder / f"{PATIENT_ID}.dcm")
    saved(wrapped(clip, 200), folder / "short")
    result = endorank("inspect", folder, clip, status=1)
    dicom, short, video = result.stdout.splitlines()[1:]
    assert all(part in dicom for part in ("Video Endoscopic", "H.264", "404 x 312", "ROOM2", "readable"))
    assert "100 of 200 frames" in short and "MP4" in video
    assert not any(
        secret in result.stdout + result.stderr for secret in (NAME, PATIENT_ID, ACCESSION, STUDY_UID)
    )


def test_an_imported_folder_is_one_patient_who_can_be_deleted(service, tmp_path):
    folder = saved(instance(mucosa(40)), tmp_path / "in" / "MRN42" / "IM1").parent
    (folder / "still.png").write_bytes(encoded(mucosa(41)))
    (folder / "consent.png").write_bytes(encoded(paperwork()))
    assert "1       skipped: does not look like endoscopy" in service.run("import", folder.parent).stdout
    for name in ("MRN42", PATIENT_ID):
        pseudonym = service.run("pacs", "lookup", name).stdout.split()[-2]
    assert service.admin.delete_patient(pseudonym).frames == 2
    assert service.admin.campaign().pool.patients == 0
