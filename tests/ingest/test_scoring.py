"""What `endorank score` takes for a study, and what it stores."""

import json

import pytest

from endorank.client import Capture
from endorank.frames.cleaning import Frame
from endorank.frames.cropping import cropped
from endorank.media.sources import identify
from support.dicom import NAME, filmed, instance, mucosa, saved, written
from support.pictures import encoded, picture, portrait, x_ray


@pytest.fixture
def trial(tmp_path):
    for number in range(3):
        (folder := tmp_path / "trial" / f"patient {number}").mkdir(parents=True)
        (folder / "1.jpg").write_bytes(picture(number))
    return tmp_path / "trial"


def test_each_folder_is_a_study_unless_they_are_said_to_be_one(service, trial):
    for paths in ([trial], sorted(trial.glob("*/*.jpg"))):
        studies = map(json.loads, service.run("score", *paths, "--json").stdout.splitlines())
        assert [study["folder"] for study in studies] == [str(folder) for folder in sorted(trial.iterdir())]
    assert "add --one-study" in service.run("score", trial, "--patient-id", "p", status=1).stderr
    service.run("score", trial, "--one-study", "--study-id", "whole", "--patient-id", "p", "--day", 0)
    info = service.admin.study("whole").info
    assert (info.frames_received, info.patient_id, info.day) == (3, "p", 0)


def test_a_mistyped_path_or_nothing_readable_uses_up_no_id(service, trial):
    good, junk = trial / "patient 0" / "1.jpg", trial / "junk.jpg"
    junk.write_text("not a picture")
    for paths, cause in (
        ([good, good.with_name("2.jpg")], "no file or folder"),
        ([junk], "junk.jpg: the format"),
    ):
        assert cause in service.run("score", *paths, "--study-id", "visit", status=1).stderr
    assert list(service.admin.studies()) == []
    service.run("score", good, "--study-id", "visit")
    again = service.run("score", trial / "patient 1", "--study-id", "visit", status=1)
    assert "a study with this id exists" in again.stderr


def test_what_is_not_endoscopy_keeps_its_row_and_loses_its_pixels(service, model_folder, tmp_path):
    images = [encoded(portrait()), encoded(x_ray()), picture(0, 0)]
    (folder := tmp_path / "in").mkdir()
    for number, image in enumerate(images):
        (folder / f"{number}.png").write_bytes(image)
    streamed = service.admin.stream_study(
        "s", [Capture(index=at, image=one) for at, one in enumerate(images)]
    )
    curves = [streamed.model_dump(mode="json")["curve"]]
    curves += [
        json.loads(service.run("score", folder, "--json", *how).stdout)
        for how in ([], ["--model", model_folder])
    ]
    for curve in curves:
        assert [(row["flaw"], row["key"], row["score"]) for row in curve["frames"][:2]] == [
            ("not_endoscopy", None, None)
        ] * 2
        assert (curve["summary"]["worst_frames"], curve["summary"]["frames_rejected"]) == ([2], 0)
    assert len(list(service.platform.objects.names("v1/frames/"))) == 1
    assert service.admin.rescore("s").curve.summary.frames_scored == 1


def test_a_videos_opening_outside_the_body_does_not_count(service, tmp_path):
    video = filmed([x_ray()] * 25 + [mucosa(1, 2)] * 25, tmp_path / "a.mp4")
    frames = json.loads(service.run("score", video, "--json").stdout)["frames"]
    assert [row["flaw"] for row in frames] == ["not_endoscopy"] * 5 + [None] * 5


def test_a_gastroscopy_is_not_scored(service, tmp_path):
    file = saved(instance(mucosa(1), BodyPartExamined="ESOPHAGUS"), tmp_path / "a.dcm")
    assert "of another organ" in service.run("score", file, status=1).stderr


def test_a_video_whose_frames_were_stored_whole_and_with_their_writing_is_found_again(service, tmp_path):
    frames = [written(mucosa(seed), NAME, (150, 150), "white") for seed in range(3)]
    filmed(frames, video := tmp_path / "named.mp4", rate=1)
    captures = [  # 0.1.0 only cropped
        Capture(index=at, time_seconds=one.seconds, image=Frame(cropped(one.pixels), flaw=None).encoded())
        for at, one in enumerate(identify(video).pictures(fps=1))
    ]
    service.admin.stream_study("old", captures)
    before = service.admin.study("old").curve.frames
    service.run("score", video, "--fps", 1, "--study-id", "old")
    service.run("score", video, "--fps", 1, "--study-id", "new")
    assert service.admin.study("old").curve.frames == before
    assert {row.key for row in service.admin.study("new").curve.frames}.isdisjoint(row.key for row in before)
