"""A video's colour matrix: the one that it names, or else the usual one for its size."""

import pytest

from support.dicom import H264, ffmpeg, filmed
from support.media import FLAT, HEVC, MPEG2, assert_red


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", H264),
        ("a.ts", (*H264, "-flags", "+ildct", "-x264-params", "cqm=jvt")),
        ("a.mkv", HEVC),
        ("a.mp4", (*HEVC, "-x265-params", "log-level=none:info=0")),  # its first frame is tiny
        ("a.ts", MPEG2),
        ("a.avi", H264),
        ("a.mxf", MPEG2),
        ("a.mkv", ("-c:v", "mpeg4", "-q:v", 2)),
        ("a.mp4", ("-c:v", "libvpx-vp9", "-deadline", "realtime", "-pix_fmt", "yuv420p")),
    ],
)
@pytest.mark.parametrize(
    ("lines", "matrix", "tag"), [(720, "bt709", 2), (720, "bt709", 1), (720, "bt601", 6), (576, "bt601", 2)]
)
def test_video_colours_follow_the_tag_or_else_the_size(name, codec, lines, matrix, tag, tmp_path):
    scale = ("-vf", f"scale=960:{lines}:out_color_matrix={matrix}", "-colorspace", tag)
    assert_red(filmed([FLAT], tmp_path / name, *scale, *codec), tolerance=4)


@pytest.mark.parametrize("name", ["b.mp4", "b.mov", "b.mkv"])
@pytest.mark.parametrize("codec", [H264, HEVC], ids=["H.264", "HEVC"])
@pytest.mark.parametrize(("matrix", "tag"), [("bt709", 1), ("bt601", 6)])
def test_a_colour_tag_in_the_container_alone(name, codec, matrix, tag, tmp_path):
    bare = filmed([FLAT], tmp_path / "a.mp4", "-vf", f"scale=960:720:out_color_matrix={matrix}", *codec)
    tags = ("-colorspace", tag, "-color_primaries", tag, "-color_trc", tag)
    assert_red(ffmpeg("-i", bare, "-c", "copy", *tags, tmp_path / name), tolerance=4)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "matrix"),
    [
        ("a.avi", "mpeg4", "yuv420p", "bt709"),
        ("a.avi", "msmpeg4", "yuv420p", "bt709"),
        ("a.wmv", "wmv2", "yuv420p", "bt709"),
        ("a.flv", "flv", "yuv420p", "bt709"),
        ("a.mpg", "mpeg1video", "yuv420p", "bt709"),
        ("a.avi", "ffv1", "yuv422p", "bt709"),
        ("a.avi", "huffyuv", "yuv422p", "bt709"),
        ("a.avi", "rawvideo", "uyvy422", "bt709"),
        ("a.mov", "prores", "yuv422p10le", "bt709"),
        # These must be left alone: the codec fixes the matrix, or there is none.
        ("a.mov", "dnxhd -profile:v dnxhr_lb", "yuv422p", "bt709"),
        ("a.avi", "mjpeg", "yuvj420p", "bt601"),
        ("a.avi", "ffv1", "bgr0", "bt601"),
        ("a.avi", "rawvideo", "bgr24", "bt601"),
    ],
)
def test_untagged_hd_in_other_codecs(name, codec, pixel_format, matrix, tmp_path):
    scale = ("-vf", f"scale=960:720:out_color_matrix={matrix}", "-pix_fmt", pixel_format)
    assert_red(filmed([FLAT] * 3, tmp_path / name, *scale, "-c:v", *codec.split()), tolerance=4)
