"""A frozen picture is found after compression, and a slow scope is not taken for one."""

import subprocess

import cv2
import numpy as np
import pytest

from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean_pixels
from endorank.media.sources import identify
from endorank.ranker.card import Card
from endorank.studies.freezes import freeze_starts, sketch_of
from endorank.studies.messages import FrameResult
from endorank.studies.pending import with_frame
from support.pictures import picture, real_data
from support.servers import program

FREEZE_AT_FRAME_150 = "trim=end_frame=200,loop=50:1:150,setpts=N/25/TB,noise=alls=4:allf=t"


def rows_in(video):
    rows = []
    for index, one in enumerate(identify(video).pictures(5)):
        rows.append(
            with_frame(
                FrameResult(index=index, time_seconds=one.seconds), clean_pixels(one.pixels), Card().square
            ).row
        )
    return rows


def test_a_real_colonoscopy_has_no_freeze():
    assert freeze_starts(rows_in(real_data("video/normal-colon.mp4"))) == {}


@pytest.mark.parametrize("codec", ["libx264 -preset veryfast -crf 28 -g 25", "mpeg2video -q:v 6"])
def test_a_freeze_is_found_after_noise_and_compression(codec, tmp_path):
    source, frozen = real_data("video/normal-colon.mp4"), tmp_path / "frozen.mkv"
    options = [
        "-v",
        "error",
        "-i",
        source,
        "-an",
        "-vf",
        FREEZE_AT_FRAME_150,
        "-threads",
        "1",
        "-c:v",
        *codec.split(),
    ]
    subprocess.run([program("ffmpeg"), *options, frozen], check=True)
    rows = rows_in(frozen)
    starts = freeze_starts(rows)
    assert set(range(31, 40)) <= set(starts) <= set(range(30, 41))
    assert len(set(starts.values())) == 1 < len({rows[index].key for index in starts})


def test_a_slow_drift_is_no_freeze():
    pixels = synthetic.mucosa(2, 0)
    shifts = [np.array([[1, 0, at / 2], [0, 1, 0]]) for at in range(100)]
    views = [cv2.warpAffine(pixels, shift, pixels.shape[1::-1]) for shift in shifts]
    rows = [
        FrameResult(index=at, time_seconds=at / 5, assessable=True, sketch=sketch_of(view))
        for at, view in enumerate(views)
    ]
    assert freeze_starts(rows) == {}


def test_a_stored_study_keeps_its_freeze_and_stills_have_none(service):
    noise = np.random.default_rng(0).integers(-1, 2, (6, *synthetic.mucosa(3, 1).shape))
    frozen = [synthetic.jpeg(np.clip(synthetic.mucosa(3, 1) + one, 0, 255).astype(np.uint8)) for one in noise]
    stills = [Capture(index=at, image=image) for at, image in enumerate([picture(0), *frozen, picture(2)])]
    service.admin.stream_study("video", [still.changed(time_seconds=still.index / 5) for still in stills])
    for study in (service.admin.study("video"), service.admin.rescore("video")):
        assert [frame.freeze_start for frame in study.curve.frames] == [None, *[1] * 6, None]
        assert len({frame.key for frame in study.curve.frames}) == 8
    assert {frame.freeze_start for frame in service.admin.stream_study("stills", stills).curve.frames} == {
        None
    }
