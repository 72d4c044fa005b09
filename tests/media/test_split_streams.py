"""A transport stream that a recorder split by size is read as one."""

from itertools import pairwise

import numpy as np
import pytest

from endorank.media.sources import identify, join_parts
from support.dicom import H264, filmed
from support.media import MPEG2, RAMP, SMALL, read
from support.pictures import encoded

FRAMES = [np.roll(SMALL, at * at, 0) for at in range(50)]
WITH_B_FRAMES = ("-c:v", "libx264", "-pix_fmt", "yuv420p", "-qp", 10)


def split(video, cuts, suffix=".ts"):
    whole = video.read_bytes()
    parts = []
    for number, (start, end) in enumerate(pairwise([0, *cuts, len(whole)])):
        parts.append(video.with_name(f"{video.stem}-{number}{suffix}"))
        parts[-1].write_bytes(whole[start:end])
    return parts


def groups(files):
    return [list(source.paths) for source in join_parts([identify(file) for file in files])]


@pytest.fixture
def video(tmp_path):
    return filmed(FRAMES, tmp_path / "a.ts", *WITH_B_FRAMES)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", WITH_B_FRAMES),
        ("a.m2ts", H264),
        ("a.ts", MPEG2),
        ("a.ts", ("-f", "lavfi", "-i", "sine=d=2", *H264, "-muxrate", "2M")),
    ],
    ids=["H.264", "M2TS", "MPEG-2", "with sound and null packets"],
)
@pytest.mark.parametrize("unit", [188, 192, 1000])
def test_parts_give_the_frames_of_the_whole(name, options, unit, tmp_path):
    video = filmed(FRAMES, tmp_path / name, *options)
    size = video.stat().st_size
    parts = split(video, [size // 3 // unit * unit, 2 * size // 3 // unit * unit], suffix=".part")
    (source,) = join_parts([identify(part) for part in parts])
    assert source.is_video() and source.expected_count(5) == identify(video).expected_count(5)
    pictures = list(source.pictures(5))
    assert [picture.seconds for picture in pictures] == [at / 5 for at in range(10)]
    assert np.array_equal([one.pixels for one in pictures], [one.pixels for one in read(video)])


def test_a_stream_may_be_split_anywhere_after_its_first_packets(video):
    size = video.stat().st_size
    for cut in [*range(1000, size, 997), size - 188, size - 10]:
        parts = split(video, [cut])
        assert groups(parts) == [parts], cut


def test_the_clock_may_wrap_around_between_parts(tmp_path):
    video = filmed(FRAMES, tmp_path / "a.ts", *H264, "-output_ts_offset", 2**33 / 90_000 - 2.4)
    parts = split(video, range(1880, video.stat().st_size, 376))
    assert groups(parts) == [parts]


@pytest.mark.parametrize("offset", [0, 60])
def test_separate_recordings_stay_apart_even_if_their_counters_fit(offset, tmp_path):
    first = filmed(RAMP[:25], tmp_path / "a.ts")
    second = filmed(RAMP[25:], tmp_path / "b.ts", *H264, "-output_ts_offset", offset)
    packets = np.fromfile(second, np.uint8).reshape(-1, 188)
    flags = packets[:, 3] & 0xF0
    for _ in range(16):
        packets[:, 3] = flags | ((packets[:, 3] + 1) & 0x0F)
        packets.tofile(second)
        assert groups([first, second]) == [[first], [second]]


def test_only_consecutive_parts_are_joined(video, tmp_path):
    size = video.stat().st_size
    one, two, three = split(video, [size // 3, 2 * size // 3])
    still, empty, gone = tmp_path / "a.png", tmp_path / "empty.ts", tmp_path / "gone.ts"
    still.write_bytes(encoded(SMALL))
    empty.touch()
    assert groups([still, one, two, three, video, still]) == [[still], [one, two, three], [video], [still]]
    for files in ([one, three], [two, one], [one, video], [one, still], [one, empty], [one, gone]):
        assert groups(files) == [[file] for file in files]
