"""How many frames a DICOM file has, and when each was taken."""

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate

from endorank.errors import InvalidInput
from endorank.media.sources import identify
from support.dicom import compressed, ffmpeg, filmed, instance, saved, wrapped
from support.media import FLAT, RAMP, SMALL, assert_ramp, assert_red, read, recoded
from support.pictures import encoded

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters

STACK = np.stack([SMALL, SMALL[::-1], SMALL[:, ::-1]])
MULTI_FRAME = uid.MultiFrameTrueColorSecondaryCaptureImageStorage


def retyped(file, old, new):
    """Writes a value that pydicom would refuse."""
    assert file.read_bytes().count(old) == 1
    file.write_bytes(file.read_bytes().replace(old, new))
    return file


def test_a_cine_loop_is_sampled_by_its_own_times(tmp_path):
    loop = instance(np.stack(RAMP), uid.MultiFrameTrueColorSecondaryCaptureImageStorage, FrameTime=40)
    assert_ramp(read(saved(loop, tmp_path / "even")), range(0, 50, 5))
    del loop.FrameTime
    loop.FrameTimeVector = [0, 1000] + [1] * 48
    assert [picture.seconds for picture in read(saved(loop, tmp_path / "uneven"))] == [0, 1]


@pytest.mark.parametrize(
    ("tags", "old", "new"),
    [
        ({"FrameTime": "40.000"}, b"40.000", b"40,000"),
        ({"FrameTimeVector": ["0"] + ["40.0"] * 49}, b"\\40.0" * 49, b"\\40,0" * 49),
        ({"CineRate": "000025"}, b"000025", b"25,000"),
        ({"FrameTime": 40, "CineRate": "000025"}, b"000025", b"25 fps"),
    ],
    ids=["time", "vector", "rate", "a bad tag that is not needed"],
)
def test_a_decimal_comma_in_a_cine_loop(tags, old, new, tmp_path):
    file = saved(instance(np.stack(RAMP), MULTI_FRAME, **tags), tmp_path / "a")
    assert_ramp(read(retyped(file, old, new)), range(0, 50, 5))


@pytest.mark.parametrize("value", [b"33,333", b"40 ms "])
def test_a_still_and_a_video_stream_need_no_frame_time(value, tmp_path):
    still = saved(instance(FLAT, FrameTime="40.000"), tmp_path / "still")
    assert [picture.seconds for picture in read(retyped(still, b"40.000", value))] == [None]
    video = saved(wrapped(filmed(RAMP, tmp_path / "a.mp4"), 50, FrameTime="40.000"), tmp_path / "video")
    assert_ramp(read(retyped(video, b"40.000", value)), range(0, 50, 5))


def test_a_cine_loop_with_unusable_times_names_the_tag(tmp_path):
    file = saved(instance(STACK, MULTI_FRAME, FrameTime="40.000"), tmp_path / "a")
    with pytest.raises(InvalidInput, match="FrameTime is not a number"):
        read(retyped(file, b"40.000", b"40 ms "))
    with pytest.raises(InvalidInput, match="FrameTimeVector has 2 times for 3 frames"):
        read(saved(instance(STACK, MULTI_FRAME, FrameTimeVector=[0, 40]), tmp_path / "b"))


@pytest.mark.parametrize(
    "tool", ["dcmcjpeg +e1", "dcmcjpeg +e1 -ot", "dcmcjpeg +e1 +fs 1 -ot", "dcmcjpls", "dcmcrle"]
)
@pytest.mark.parametrize("stated", [None, 1, 2])
def test_compressed_frames_beyond_the_stated_number_are_read(tool, stated, tmp_path):
    image = dcmread(recoded(instance(STACK, MULTI_FRAME), tool, tmp_path))
    image.NumberOfFrames = stated
    file = saved(image, tmp_path / "a")
    assert identify(file).expected_count(5) == 3
    assert np.array_equal([picture.pixels for picture in read(file)], STACK)


def test_a_thumbnail_that_starts_a_fragment_is_no_frame(tmp_path):
    jpeg = encoded(FLAT, "JPEG", comment=encoded(SMALL, "JPEG"))
    thumbnail = jpeg.index(b"\xff\xd8", 2)
    image = compressed(instance(FLAT), uid.JPEGBaseline8Bit, [jpeg])
    image.PixelData = encapsulate([jpeg[:thumbnail], jpeg[thumbnail:]], has_bot=False)
    assert len(read(saved(image, tmp_path / "a"))) == 1
    assert_red(tmp_path / "a")


def test_uncompressed_frames_beyond_the_stated_number_name_the_tag(tmp_path):
    with pytest.raises(InvalidInput, match=r"NumberOfFrames says 2, .* 3 frames"):
        read(saved(instance(STACK, MULTI_FRAME, NumberOfFrames=2), tmp_path / "a"))
    assert_red(saved(instance(FLAT, PixelData=FLAT.tobytes() + bytes(512)), tmp_path / "padded"), 0)


@pytest.mark.parametrize("stated", [50, 51, 25])
def test_a_trimmed_mp4_shows_what_its_edit_list_says(stated, tmp_path):
    trimmed = ffmpeg("-ss", 1, "-i", filmed(RAMP, tmp_path / "a.mp4"), "-c", "copy", tmp_path / "b.mp4")
    file = saved(wrapped(trimmed, stated), tmp_path / "a")
    assert_ramp(read(file), range(0, 25, 5), first=25)
    with pytest.raises(InvalidInput, match="truncated"):
        read(saved(wrapped(trimmed, 60), tmp_path / "b"))


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.h264"])
def test_a_stream_may_have_one_frame_fewer_than_stated(name, tmp_path):
    video = filmed(RAMP[:15], tmp_path / name)
    assert_ramp(read(saved(wrapped(video, 16), tmp_path / "a"), fps=25), range(15))
    with pytest.raises(InvalidInput, match="15 of 17 frames"):
        read(saved(wrapped(video, 17), tmp_path / "b"))
