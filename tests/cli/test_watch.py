"""endorank watch, with a real RTSP server and a real gateway."""

import json
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from endorank.errors import NotFound, Unavailable
from endorank.frames.masks import Mask
from support.dicom import H264, filmed, mucosa
from support.servers import Rtsp, eventually
from support.service import ENDORANK, Service, environment


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    frames = [np.roll(mucosa(1), at, axis=1) for at in range(30)]
    return filmed(frames, tmp_path_factory.mktemp("video") / "a.ts", *H264, "-g", 5)


@contextmanager
def watching(service, *arguments, **settings):
    """The command, whose study is "s"."""
    command = [ENDORANK, "watch", *arguments, "--study-id", "s", "--json"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    settings = environment(port=service.settings.port, web_port=8050, **settings)
    with subprocess.Popen(command, env=settings, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ended(process, status=0, input=None):
    printed, notes = process.communicate(input)
    assert process.returncode == status, notes
    return printed.decode(), notes.decode()


def wait_for_frames(service, check):
    return eventually(lambda: check(service.admin.study("s").curve.frames), ignoring=[NotFound])


def test_a_piped_video_is_masked_cleaned_and_scored_as_its_file_is(settings, model, video):
    masks = (Mask(left=0.4, top=0.4, right=0.6, bottom=0.5),)
    with Service(settings.model_copy(update={"masks": masks}), model) as service:
        with watching(service, "-", "--patient-id", "p") as process:
            printed, notes = ended(process, input=video.read_bytes())
        of_file = json.loads(service.run("score", video, "--json").stdout)["frames"]
        info = service.admin.study("s").info

    frames = json.loads(printed)["frames"]
    assert [frame["key"] for frame in frames] == [of_file[frame["index"]]["key"] for frame in frames]
    assert (info.complete, info.patient_id, len(frames) + info.frames_dropped) == (True, "p", len(of_file))
    assert "Live at http://127.0.0.1:8050/studies/s\n" in notes
    assert "0:01  score " in notes


def test_a_study_outlives_its_source_and_its_gateway(service, video):
    with Rtsp() as rtsp, rtsp.playing(video) as encoder, watching(service, source=rtsp.address()) as process:
        wait_for_frames(service, bool)
        encoder.kill()
        assert any(b"Lost the RTSP stream" in line for line in process.stderr)
        with rtsp.playing(video):
            wait_for_frames(service, lambda frames: any(frame.source_was_lost for frame in frames))
            service.stop()
            assert any(b"Waiting for the service" in line for line in process.stderr)
            service.start()
            eventually(lambda: service.admin.study("s").info.frames_dropped > 10, ignoring=[Unavailable])
            process.send_signal(signal.SIGINT)
            printed, notes = ended(process)

    study = service.admin.study("s")
    assert study.info.complete
    assert study.curve.summary.seconds_unseen >= 1
    assert rtsp.PASSWORD not in printed + notes


def test_sigterm_ends_the_study_and_its_id_is_not_used_again(service, video):
    with watching(service, "-") as process:
        process.stdin.write(video.read_bytes() * 6)  # more than the decoder looks at before it starts
        process.stdin.flush()
        wait_for_frames(service, bool)
        process.terminate()
        assert process.wait() == 0
    assert service.admin.study("s").info.complete

    with watching(service, "-") as process:
        assert "there is already a study s" in ended(process, status=1)[1]


def test_a_wrong_password_is_not_repeated_and_makes_no_study(service, video):
    with Rtsp() as rtsp, rtsp.playing(video), watching(service, rtsp.address("mistyped")) as process:
        printed, notes = ended(process, status=1)
    assert notes.startswith("error: the RTSP stream cannot be opened")
    assert "mistyped" not in printed + notes
    assert list(service.admin.studies()) == []
