"""A truncated or damaged file gives a clear error, and never a shorter study."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from endorank.errors import InvalidInput
from endorank.media.sources import identify
from support.dicom import H264, filmed, instance, saved, wrapped
from support.media import FLAT, MPEG2, RAMP, SMALL, read, recoded

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")  # as the product does; pytest resets filters


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Whole files of many kinds, by name."""
    folder, frames = tmp_path_factory.mktemp("samples"), [np.roll(SMALL, at * at, 0) for at in range(20)]
    for suffix in ("mp4", "avi", "mkv", "ts"):
        filmed(frames, folder / f"a.{suffix}", *H264, "-movflags", "+faststart")
    filmed(frames, folder / "a.flv")
    filmed(frames, folder / "a.mxf", *MPEG2)
    filmed(frames[:2], folder / "hd.mkv", "-s", "640x592", *H264)
    stack = instance(
        np.stack(frames[:3]), uid.MultiFrameTrueColorSecondaryCaptureImageStorage, SOPInstanceUID="2.25.1"
    )
    for at, tool in enumerate(["dcmconv", "dcmcrle", "dcmcjpeg +e1", "dcmcjpeg +eb +un", "dcmcjpls"]):
        recoded(stack, tool, folder).rename(folder / f"{at}.dcm")
    saved(wrapped(folder / "a.mp4", 20, SOPInstanceUID="2.25.2"), folder / "video.dcm")
    return {file.name: file.read_bytes() for file in sorted(folder.glob("*.*"))}


@given(st.data())
def test_a_truncated_file_is_an_error(samples, tmp_path_factory, data):
    for name, whole in samples.items():
        length = data.draw(st.integers(0, len(whole) - 2).filter(lambda length: length % 188 > 1))
        (file := tmp_path_factory.getbasetemp() / name).write_bytes(whole[:length])
        with pytest.raises(InvalidInput):
            identify(file).expected_count(5)


def test_a_cut_wmv_and_an_mxf_cut_between_frames_are_errors(samples, tmp_path):
    wmv = filmed(RAMP, tmp_path / "a.wmv", "-c:v", "wmv2", "-packet_size", 200)
    wmv.write_bytes(wmv.read_bytes()[: wmv.stat().st_size // 2])
    with pytest.raises(InvalidInput, match="truncated"):
        read(wmv)
    last_frame = samples["a.mxf"].rindex(bytes.fromhex("060e2b34010201010d01030115"))
    (mxf := tmp_path / "a.mxf").write_bytes(samples["a.mxf"][:last_frame])
    with pytest.raises(InvalidInput, match="19 of 20 frames"):
        read(mxf)


@pytest.mark.filterwarnings("ignore")
def test_a_header_cut_at_any_byte_is_an_error_and_never_skipped(tmp_path):
    whole = saved(instance(FLAT), file := tmp_path / "a.dcm").read_bytes()
    for length in range(whole.index(b"\xe0\x7f\x10\x00") + 12):
        file.write_bytes(whole[:length])
        with pytest.raises(InvalidInput):
            source = identify(file)
            assert not source.header.skipped
            source.expected_count(5)


def test_an_mp4_cut_between_its_index_and_its_pictures_is_an_error(samples, tmp_path):
    (file := tmp_path / "a.mp4").write_bytes(samples["a.mp4"][: samples["a.mp4"].index(b"mdat") - 4])
    with pytest.raises(InvalidInput, match="truncated"):
        identify(file).expected_count(5)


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


def test_an_avi_whose_index_has_an_impossible_length_is_read_without_it(tmp_path):
    file = filmed(RAMP, tmp_path / "a.avi")
    damaged = bytearray(file.read_bytes())
    damaged[damaged.rindex(b"idx1") + 7] = 0xA4  # the highest byte of its length
    file.write_bytes(damaged)
    assert len(read(file)) == 10
