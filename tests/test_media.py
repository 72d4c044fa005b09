"""Reading DICOM and video: each known trap, with the right pixel value or count."""

import subprocess
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.pixels import convert_color_space

from endorank.errors import InvalidInput
from endorank.frames.cleaning import clean, clean_pixels
from endorank.frames.files import picture_files
from endorank.media.colour import names_matrix
from endorank.media.examinations import find_examinations
from endorank.media.mucosa import shows_mucosa
from endorank.media.sources import identify
from support.dicom import (
    H264,
    NAME,
    compressed,
    ffmpeg,
    filmed,
    instance,
    mucosa,
    paperwork,
    saved,
    wrapped,
    written,
)
from support.pictures import encoded, real_data
from support.servers import program

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters

RED = (200, 60, 50)
FLAT = np.full((48, 64, 3), RED, np.uint8)
SMALL = np.ascontiguousarray(mucosa(1)[100:164, 150:230])
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-x265-params", "log-level=none")
MPEG2 = ("-c:v", "mpeg2video", "-q:v", 2, "-bf", 2)
# Frame n has the grey level 4 n.
RAMP = [np.full((48, 64, 3), 4 * at, np.uint8) for at in range(50)]


def read(file, fps=5):
    return list(identify(file).pictures(fps))


def assert_red(file, tolerance=3):
    assert np.abs(read(file)[0].pixels[20, 20].astype(int) - RED).max() <= tolerance


def assert_ramp(pictures, numbers, first=0):
    assert [picture.number for picture in pictures] == [at + 1 for at in numbers]
    assert [picture.seconds for picture in pictures] == pytest.approx([at / 25 for at in numbers])
    assert [picture.pixels.mean() / 4 for picture in pictures] == pytest.approx(
        [first + at for at in numbers], abs=0.7
    )


def recoded(image, tool, tmp_path):
    name, *options = tool.split()
    subprocess.run([program(name), *options, saved(image, tmp_path / "in"), tmp_path / "out"], check=True)
    return tmp_path / "out"


LOSSLESS = [
    "dcmconv +ti",
    "dcmconv +tb",
    "dcmconv -F +ti",
    "dcmcrle",
    "dcmcjpeg +e1",
    "dcmcjpeg +el",
    "dcmcjpls",
]


@pytest.mark.parametrize("tool", [*LOSSLESS, "dcmcjpeg +e1 +fs 1 -ot", "dcmcjpls +in"])
def test_lossless_encodings_give_the_same_pixels(tool, tmp_path):
    frames = np.stack([SMALL, SMALL[::-1]])
    file = recoded(instance(frames, uid.MultiFrameTrueColorSecondaryCaptureImageStorage), tool, tmp_path)
    assert np.array_equal([picture.pixels for picture in read(file)], frames)


def test_jpeg_2000(tmp_path):
    image = compressed(instance(SMALL), uid.JPEG2000Lossless, [encoded(SMALL, "JPEG2000", no_jp2=True)])
    assert np.array_equal(read(saved(image, tmp_path / "a"))[0].pixels, SMALL)


@pytest.mark.parametrize(
    "tags",
    [
        {"PhotometricInterpretation": "YBR_FULL_422"},
        {"PhotometricInterpretation": "RGB"},
        {"PlanarConfiguration": 1},
    ],
)
def test_a_jpeg_is_red_whatever_its_tags_say(tags, tmp_path):
    assert_red(
        saved(
            compressed(instance(FLAT, **tags), uid.JPEGBaseline8Bit, [encoded(FLAT, "JPEG")]), tmp_path / "a"
        )
    )


@pytest.mark.parametrize("tool", ["dcmconv", "dcmcrle", "dcmcjpeg +e1", "dcmcjpls"])
def test_ybr_is_converted_once(tool, tmp_path):
    image = instance(convert_color_space(FLAT, "RGB", "YBR_FULL"), PhotometricInterpretation="YBR_FULL")
    assert_red(recoded(image, tool, tmp_path))


def test_planes_depth_and_grey(tmp_path):
    planes = instance(FLAT, PlanarConfiguration=1, PixelData=FLAT.transpose(2, 0, 1).tobytes())
    assert_red(saved(planes, tmp_path / "planes"), 0)
    assert_red(saved(instance(FLAT.astype(np.uint16) * 16, BitsStored=12, HighBit=11), tmp_path / "deep"), 1)
    grey = instance(FLAT)
    grey.set_pixel_data(FLAT[..., 0], "MONOCHROME1", 8)
    assert (read(saved(grey, tmp_path / "grey"))[0].pixels == 255 - RED[0]).all()


def test_a_cine_loop_is_sampled_by_its_own_times(tmp_path):
    loop = instance(np.stack(RAMP), uid.MultiFrameTrueColorSecondaryCaptureImageStorage, FrameTime=40)
    assert_ramp(read(saved(loop, tmp_path / "even")), range(0, 50, 5))
    del loop.FrameTime
    loop.FrameTimeVector = [0, 1000] + [1] * 48
    assert [picture.seconds for picture in read(saved(loop, tmp_path / "uneven"))] == [0, 1]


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
    ],
)
def test_video_as_a_file_and_inside_dicom(name, options, syntax, tmp_path):
    video = filmed(RAMP, tmp_path / name, *options)
    if syntax:
        assert_ramp(read(saved(wrapped(video, 50, syntax, fragments=3), tmp_path / "a")), range(0, 50, 5))
    assert_ramp(read(video.rename(tmp_path / "no extension %d")), range(0, 50, 5))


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


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", H264),
        ("a.ts", (*H264, "-flags", "+ildct", "-x264-params", "cqm=jvt")),
        ("a.mkv", HEVC),
        ("a.ts", MPEG2),
    ],
)
@pytest.mark.parametrize(
    ("lines", "matrix", "tag"), [(720, "bt709", 2), (720, "bt709", 1), (720, "bt601", 6), (576, "bt601", 2)]
)
def test_video_colours_follow_the_tag_or_else_the_size(name, codec, lines, matrix, tag, tmp_path):
    scale = ("-vf", f"scale=960:{lines}:out_color_matrix={matrix}", "-colorspace", tag)
    assert_red(filmed([FLAT], tmp_path / name, *scale, *codec), tolerance=4)


@pytest.mark.parametrize("name", ["b.mov", "b.mkv"])
def test_a_colour_tag_in_the_container_alone(name, tmp_path):
    bare = filmed([FLAT], tmp_path / "a.mp4", "-vf", "scale=960:720:out_color_matrix=bt709", *H264)
    tags = ("-colorspace", 1, "-color_primaries", 1, "-color_trc", 1)
    assert_red(ffmpeg("-i", bare, "-c", "copy", *tags, tmp_path / name), tolerance=4)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Whole files of many kinds, by name."""
    folder, frames = tmp_path_factory.mktemp("samples"), [np.roll(SMALL, at * at, 0) for at in range(20)]
    for suffix in ("mp4", "avi", "mkv", "ts"):
        filmed(frames, folder / f"a.{suffix}", *H264, "-movflags", "+faststart")
    stack = instance(
        np.stack(frames[:3]), uid.MultiFrameTrueColorSecondaryCaptureImageStorage, SOPInstanceUID="2.25.1"
    )
    for at, tool in enumerate(["dcmconv", "dcmcrle", "dcmcjpeg +e1", "dcmcjpeg +eb +un", "dcmcjpls"]):
        recoded(stack, tool, folder).rename(folder / f"{at}.dcm")
    saved(wrapped(folder / "a.mp4", 20, SOPInstanceUID="2.25.2"), folder / "video.dcm")
    return {file.name: file.read_bytes() for file in sorted(folder.glob("*.*"))}


def refuse(problem):
    raise InvalidInput(problem)


@given(st.data())
def test_a_truncated_file_is_an_error(samples, tmp_path_factory, data):
    for name, whole in samples.items():
        length = data.draw(st.integers(0, len(whole) - 2).filter(lambda length: length % 188 > 1))
        (file := tmp_path_factory.getbasetemp() / name).write_bytes(whole[:length])
        with pytest.raises(InvalidInput):
            find_examinations([file], lambda *_: None, refuse)[0].expected_count(5)


@pytest.mark.filterwarnings("ignore")
def test_a_header_cut_at_any_byte_is_an_error_and_never_skipped(tmp_path):
    whole = saved(instance(FLAT), file := tmp_path / "a.dcm").read_bytes()
    for length in range(whole.index(b"\xe0\x7f\x10\x00") + 12):
        file.write_bytes(whole[:length])
        with pytest.raises(InvalidInput):
            find_examinations([file], lambda *_: None, refuse)[0].expected_count(5)


def test_an_mp4_cut_between_its_index_and_its_pictures_is_an_error(samples, tmp_path):
    (file := tmp_path / "a.mp4").write_bytes(samples["a.mp4"][: samples["a.mp4"].index(b"mdat") - 4])
    with pytest.raises(InvalidInput, match="truncated"):
        find_examinations([file], None, None)[0].expected_count(5)


def test_a_transport_stream_cut_between_packets_is_an_error_if_frames_are_missing(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (13, 64, 64, 3), np.uint8)
    file = filmed(noise, tmp_path / "a.ts", *H264, "-x264-params", "bframes=3:b-adapt=0:scenecut=0")
    whole = file.read_bytes()
    last_frame = max(at for at in range(0, len(whole), 188) if whole[at + 1 : at + 3] == b"\x41\x00")
    file.write_bytes(whole[: last_frame - 3 * 188])
    with pytest.raises(InvalidInput, match="12 of 13 frames"):
        read(file)


def test_a_video_that_stops_early_is_an_error_though_its_container_is_whole(samples, tmp_path):
    (file := tmp_path / "a.ts").write_bytes(samples["a.ts"][: len(samples["a.ts"]) // 376 * 188])
    with pytest.raises(InvalidInput, match="of 20 frames"):
        read(saved(wrapped(file, 20), tmp_path / "a"))
    whole = samples["a.mp4"]
    for start, end in ((len(whole) // 2, len(whole)), (len(whole) // 2, len(whole) * 3 // 4)):
        (file := tmp_path / "a.mp4").write_bytes(whole[:start] + bytes(end - start) + whole[end:])
        with pytest.raises(InvalidInput, match=r"truncated|damaged"):
            read(file)


@given(
    st.lists(
        st.tuples(st.integers(0, 1200) | st.integers(0, 10**5), st.integers(0, 255)), min_size=1, max_size=6
    )
)
def test_a_damaged_file_gives_pictures_or_a_clear_error(samples, tmp_path_factory, changes):
    for name, whole in samples.items():
        damaged = bytearray(whole)
        for position, value in changes:
            damaged[position % len(whole)] = value
        (file := tmp_path_factory.getbasetemp() / name).write_bytes(damaged)
        with suppress(InvalidInput):
            for picture in read(file):
                assert picture.pixels.dtype == np.uint8 and picture.pixels.shape[2] == 3


@given(st.sampled_from([("h264", b"\x67"), ("hevc", b"\x42\x01")]), st.binary(max_size=200))
def test_any_codec_header_gets_an_answer(codec, body):
    assert names_matrix(codec[0], b"\x00\x00\x01" + codec[1] + body) in (True, False)


@pytest.mark.parametrize(
    ("first", "second", "key"),
    [
        (
            {"AcquisitionDateTime": "20240517235959"},
            {"AcquisitionDateTime": "20240518000001+0100"},
            "acquisition time",
        ),
        ({"ContentTime": "0900", "AcquisitionTime": "1100"}, {"ContentTime": "090000.5"}, "content time"),
        (
            {"InstanceNumber": 2, "ContentTime": "0900"},
            {"InstanceNumber": 10, "ContentTime": "0900"},
            "series and",
        ),
        ({"SeriesNumber": 1, "InstanceNumber": 9}, {"SeriesNumber": 2, "InstanceNumber": 1}, "series and"),
    ],
)
def test_capture_order_is_not_arrival_order(first, second, key, tmp_path):
    files = [
        saved(instance(FLAT, SOPInstanceUID=f"2.25.{at}", **tags), tmp_path / str(at))
        for at, tags in enumerate([second, first])
    ]
    (study,) = find_examinations(files, None, None)
    assert [source.path for source in study.sources] == files[::-1]
    assert study.ordered_by.startswith(key)


def test_a_disc_is_sorted_into_its_studies(tmp_path):
    image = instance(mucosa(1))
    others = [
        instance(mucosa(2), StudyInstanceUID="2.25.2"),
        instance(mucosa(3), uid.CTImageStorage),
        instance(mucosa(4), uid.SecondaryCaptureImageStorage, ConversionType="SD"),
        instance(mucosa(5), uid.SecondaryCaptureImageStorage, Modality="US"),
        instance(paperwork()),
    ]
    for at, one in enumerate([image, image, *others]):
        saved(one, tmp_path / "DICOM" / f"IM{at}")
    for name in ("DICOMDIR", "viewer.exe", "logo.png"):
        (tmp_path / name).write_bytes(encoded(FLAT))
    skipped = []
    studies = find_examinations(picture_files([tmp_path]), lambda what, _: skipped.append(what[-1]), None)
    shots = [
        [shot.name[-1] for shot in s.shots(5, (), lambda what, _: skipped.append(what[-1]))] for s in studies
    ]
    assert (shots, skipped) == ([["0"], ["2"]], list("13456"))


def test_videos_of_one_study_do_not_overlap(tmp_path):
    (study,) = find_examinations([filmed(RAMP, tmp_path / "a.mp4")] * 2, None, None)
    assert [shot.time_seconds for shot in study.shots(1, (), None)] == [0, 1, 4, 5]


@pytest.mark.parametrize("paper", [(250, 250, 245), (240, 190, 180), (250, 220, 150), (30, 60, 170)])
@pytest.mark.parametrize("darkest", [1, 0.6])
def test_paperwork_is_not_mucosa(paper, darkest):
    assert not shows_mucosa(clean_pixels(paperwork(paper, darkest)).pixels)


def test_a_menu_a_full_page_and_a_form_on_a_desk_are_not_mucosa():
    down = np.linspace(0, 1, 576)[:, None, None] * np.ones((1, 720, 1))
    menu = written(((10, 20, 90) + down * (30, 100, 130)).astype(np.uint8), NAME, (60, 80), "white", 22)
    page = written(paperwork((180, 210, 250), 0.5), f"{NAME * 5}\n" * 50, (10, 10), "black", 16)
    desk = np.full((760, 660, 3), (60, 70, 90), np.uint8)
    desk[60:, 120:620] = paperwork()
    lamp = 1 - 0.4 * np.add.outer(np.linspace(-1, 1, 760) ** 2, np.linspace(-1, 1, 660) ** 2)
    for pixels in (menu, page, (desk * lamp[..., None]).astype(np.uint8)):
        assert not shows_mucosa(clean_pixels(pixels).pixels)


def test_real_colitis_is_mucosa_in_any_light_but_not_in_grey():
    files = picture_files([real_data("hyperkvasir-uc/images/ulcerative-colitis-grade-3")])
    stills = [clean(file.read_bytes()).pixels for file in files]
    assert len(stills) > 100 and all(map(shows_mucosa, stills))
    narrow_band, dye = [[0, 0.9, 0], [0, 0.2, 1.1], [0, 0.1, 1]], np.diag([0.35, 0.8, 1.4])
    for mixture, share in ((narrow_band, 1), (dye, 1), (np.full((3, 3), 1 / 3), 0)):
        passed = [shows_mucosa(cv2.transform(still, np.array(mixture))) for still in stills[::2]]
        assert np.mean(passed) == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize(
    "name", ["SC_rgb_jpeg_dcmtk", "SC_ybr_full_422_uncompressed", "SC_ybr_full_uncompressed"]
)
def test_real_ybr_files_begin_with_a_red_bar(name):
    pixel = read(real_data(f"dicom/{name}.dcm"))[0].pixels[4, 50]
    assert np.abs(pixel.astype(int) - (255, 0, 0)).max() <= 3
