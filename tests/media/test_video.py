"""Video in each container, with the right frames at the right times."""

import cv2
import numpy as np
import pytest
from pydicom import uid

from support.dicom import H264, ffmpeg, filmed, saved, wrapped
from support.media import FLAT, HEVC, MPEG2, RAMP, assert_ramp, read

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters


@pytest.mark.parametrize(
    ("name", "options", "syntax"),
    [
        ("a.mp4", H264, uid.MPEG4HP41),
        ("a.ts", H264, uid.MPEG4HP41F),
        ("a.h264", H264, uid.MPEG4HP42STEREO),
        ("a.mp4", HEVC, uid.HEVCMP51),
        ("a.m2v", MPEG2, uid.MPEG2MPML),
        ("a.mpg", MPEG2, uid.MPEG2MPHL),
        ("a.mov", H264, None),
        ("a.mkv", H264, None),
        ("a.m2ts", H264, None),
        ("a.avi", ("-c:v", "libx264", "-pix_fmt", "yuv420p"), None),
        ("a.avi", ("-c:v", "mjpeg"), None),
        ("a.wmv", ("-c:v", "wmv2", "-q:v", 2), None),
        ("a.mxf", MPEG2, None),
        ("a.flv", H264, None),
        ("a.flv", ("-c:v", "flv", "-q:v", 2), None),
        ("a.m4v", ("-c:v", "mpeg4", "-q:v", 2, "-f", "m4v"), None),
    ],
)
def test_video_as_a_file_and_inside_dicom(name, options, syntax, tmp_path):
    video = filmed(RAMP, tmp_path / name, *options)
    if syntax:
        assert_ramp(read(saved(wrapped(video, 50, syntax, fragments=3), tmp_path / "a")), range(0, 50, 5))
    assert_ramp(read(video.rename(tmp_path / "no extension %d")), range(0, 50, 5))


@pytest.mark.parametrize(
    ("name", "options", "syntax", "sei"),
    [("a.h264", H264, uid.MPEG4HP41, b"\x06"), ("a.hevc", HEVC, uid.HEVCMP51, b"\x4e\x01")],
)
@pytest.mark.parametrize("zeros", [2, 3, 6])
def test_a_bare_stream_that_starts_with_sei(name, options, syntax, sei, zeros, tmp_path):
    video = filmed(RAMP, tmp_path / name, *options)
    user_data = b"\x05\x10" + b"sixteen letters." + b"\x80"
    video.write_bytes(bytes(zeros) + b"\x01" + sei + user_data + video.read_bytes())
    assert_ramp(read(video), range(0, 50, 5))
    assert_ramp(read(saved(wrapped(video, 50, syntax), tmp_path / "a")), range(0, 50, 5))


@pytest.mark.parametrize(("container", "codec"), [("asf", ("-c:v", "wmv2")), ("flv", H264), ("mxf", MPEG2)])
def test_a_recording_whose_header_was_never_completed(container, codec, tmp_path):
    video = filmed(RAMP, tmp_path / "a", *codec, "-f", container, "-seekable", 0)
    assert_ramp(read(video), range(0, 50, 5))


def test_frames_keep_their_times_at_a_variable_rate(tmp_path):
    options = ("-vf", "select='lt(n,10)+eq(n,33)+eq(n,49)'", "-vsync", "vfr", *H264)
    pictures = read(filmed(RAMP, tmp_path / "a.mkv", *options))
    assert [picture.seconds for picture in pictures] == [0, 0.2, 1.32, 1.96]
    assert len(read(tmp_path / "a.mkv", fps=100)) == 12


def test_a_trimmed_video_and_one_with_longer_sound_are_whole(tmp_path):
    whole = filmed(RAMP, tmp_path / "a.mp4")
    assert_ramp(
        read(ffmpeg("-ss", 1, "-i", whole, "-c", "copy", tmp_path / "b.mp4")), range(0, 25, 5), first=25
    )
    for name in ("c.mkv", "c.ts"):
        assert (
            len(read(ffmpeg("-i", whole, "-f", "lavfi", "-i", "sine=d=4", "-c:v", "copy", tmp_path / name)))
            == 10
        )


def test_rotation(tmp_path):
    frame = FLAT.copy()
    frame[:16] = 0
    flat = filmed([frame], tmp_path / "a.mp4")
    turned = ffmpeg("-i", flat, "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "b.mp4")
    upright = cv2.imread(str(ffmpeg("-i", turned, tmp_path / "b.png")))[..., ::-1]
    assert np.abs(read(turned)[0].pixels.astype(int) - upright).mean() < 3


def test_interlaced_video_shows_one_moment(tmp_path):
    woven = FLAT.copy()
    woven[1::2] //= 2
    pixels = read(filmed([woven] * 25, tmp_path / "a.ts", *H264, "-qp", 5, "-flags", "+ildct+ilme"))[0].pixels
    assert pixels.shape == FLAT.shape and np.ptp(pixels[..., 0]) < 10
