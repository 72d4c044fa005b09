"""score, import and inspect on video and DICOM, and the bridge's settings."""

import json
import sqlite3
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from endorank.datasets.listing import list_entries
from endorank.errors import InvalidInput
from endorank.experiments.sweep import read_grid_file
from endorank.ingest.pooling import PoolImport
from endorank.media.reader import Reader
from endorank.media.sources import identify
from endorank.pacs.ledger import Ledger
from endorank.pacs.settings import PacsSettings
from endorank.values import explain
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


def problem_with(file):
    with pytest.raises((InvalidInput, ValidationError)) as caught:
        PacsSettings.load(file)
    return explain(caught.value) if caught.type is ValidationError else str(caught.value)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("quiet_secs: 5", "quiet_secs"),
        ("destination: {ae_title: A, host: h, port: 1, tsl: true}", "destination.tsl"),
        ("devices: [{staton: A, masks: []}]", "staton"),
        ("devices: []\ndevices: []", "devices is set twice"),
        ("ae_title: SEVENTEEN_LETTERS", "ae_title"),
        ("port: [", "line 1"),
    ],
)
def test_a_wrong_setting_is_named(text, named, tmp_path):
    (tmp_path / "pacs.yaml").write_text(text)
    assert named in problem_with(tmp_path / "pacs.yaml")


def test_a_sweeps_file_is_as_strict(tmp_path):
    for text in ("r: 10\nr: 20", "set: {epochs: 1, epochs: 2}", "K: 1\nk: 2"):
        (tmp_path / "sweep.yaml").write_text(text)
        with pytest.raises(InvalidInput, match="twice"):
            read_grid_file(tmp_path / "sweep.yaml")


def test_a_results_link_is_that_of_the_pages(monkeypatch):
    monkeypatch.setenv("ENDORANK_HOST", "::1")
    assert PacsSettings().link("s1") == "http://[::1]:8050/studies/s1"
    assert PacsSettings(web_url="https://pages/").link("s1") == "https://pages/studies/s1"


def test_variables_override_the_file_and_are_checked_too(tmp_path, monkeypatch):
    (file := tmp_path / "pacs.yaml").write_text("port: 104\ndestination: {ae_title: A, host: h, port: 1}")
    monkeypatch.setenv("ENDORANK_PACS_DESTINATION__HOST", "other")
    settings = PacsSettings.load(file)
    assert (settings.port, settings.destination.host, settings.destination.port) == (104, "other", 1)
    monkeypatch.setenv("ENDORANK_PACS_PROT", "1")
    assert "ENDORANK_PACS_PROT" in problem_with(file)


@given(st.lists(st.sampled_from([*"\n :-[]{},&*!?1\0é", "port", "devices", "masks", "source", "state"])))
def test_any_settings_file_is_read_or_explained(tmp_path_factory, parts):
    (file := tmp_path_factory.getbasetemp() / "any.yaml").write_text("".join(parts))
    with suppress(InvalidInput, ValidationError):
        PacsSettings.load(file)


def test_a_newer_ledger_or_a_lost_key_stops_the_bridge(tmp_path):
    assert Ledger(tmp_path / "a").pseudonyms.study("1") != Ledger(tmp_path).pseudonyms.study("1")
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    with pytest.raises(InvalidInput, match="format 2"):
        Ledger(tmp_path)
    (tmp_path / "pseudonym.key").unlink()
    with pytest.raises(InvalidInput, match="restore"):
        Ledger(tmp_path)


def test_an_imported_folder_is_one_patient_who_can_be_deleted(service, tmp_path):
    folder = saved(instance(mucosa(40)), tmp_path / "in" / "MRN42" / "IM1").parent
    (folder / "still.png").write_bytes(encoded(mucosa(41)))
    (folder / "consent.png").write_bytes(encoded(paperwork()))
    assert "1       skipped: does not look like endoscopy" in service.run("import", folder.parent).stdout
    for name in ("MRN42", PATIENT_ID):
        pseudonym = service.run("pacs", "lookup", name).stdout.split()[-2]
    assert service.admin.delete_patient(pseudonym).frames == 2
    assert service.admin.campaign().pool.patients == 0
