"""Live video gives the pictures that a file of it would."""

import io
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from endorank.errors import InvalidInput
from endorank.media.feeds import feed_of, piped
from endorank.media.live import MAX_SPEED, LiveVideo
from support.dicom import H264, ffmpeg, filmed
from support.media import FLAT, HEVC, MPEG2, RAMP, RED, SMALL, read
from support.servers import Rtsp, eventually

FRAGMENTED = ("-movflags", "frag_keyframe+empty_moov")


def live(feed, fps=5, patience=0, notes=None):
    return iter(LiveVideo(feed, fps, patience, threading.Event(), ([] if notes is None else notes).append))


def through_pipe(data):
    return [shown.picture for shown in live(piped(io.BytesIO(data)))]


def assert_same(pictures, expected):
    assert [(one.number, one.seconds) for one in pictures] == [(one.number, one.seconds) for one in expected]
    assert all(
        np.array_equal(one.pixels, other.pixels) for one, other in zip(pictures, expected, strict=True)
    )


@pytest.fixture(scope="module")
def rtsp():
    with Rtsp() as server:
        yield server


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.ts", H264),
        ("a.ts", MPEG2),
        ("a.mkv", HEVC),
        ("a.flv", H264),
        ("a.h264", H264),
        ("a.mp4", (*H264, *FRAGMENTED)),
        ("a.avi", ("-c:v", "mjpeg")),
    ],
)
def test_a_pipe_gives_the_pictures_of_a_file(name, codec, tmp_path):
    video = filmed(RAMP[:11], tmp_path / name, *codec)
    pictures = through_pipe(video.read_bytes())
    assert len(pictures) == 3
    assert_same(pictures, read(video))


@pytest.mark.parametrize("name", ["a.ts", "a.mkv"])
@pytest.mark.parametrize(("matrix", "tag"), [("bt709", 2), ("bt709", 1), ("bt601", 6)])
def test_piped_colours_follow_the_tag_or_else_the_size(name, matrix, tag, tmp_path):
    scale = ("-vf", f"scale=960:720:out_color_matrix={matrix}", "-colorspace", tag)
    (picture,) = through_pipe(filmed([FLAT] * 2, tmp_path / name, *scale, *H264).read_bytes())
    assert picture.pixels[20, 20].tolist() == pytest.approx(RED, abs=4)


def test_of_two_fields_one_is_kept(tmp_path):
    combed = SMALL.copy()
    combed[1::2] = 0
    video = filmed([combed] * 2, tmp_path / "a.mkv", "-c:v", "ffv1", "-pix_fmt", "bgr0")
    (picture,) = through_pipe(video.read_bytes())
    assert picture.pixels.mean() == pytest.approx(SMALL.mean(), abs=3)


def test_a_piped_recording_is_slowed_so_that_it_is_not_all_dropped(tmp_path):
    data = filmed(RAMP[:26], tmp_path / "a.ts").read_bytes()
    began = time.monotonic()
    assert through_pipe(data)[-1].seconds == 1
    assert time.monotonic() - began >= 0.99 / MAX_SPEED


@pytest.mark.parametrize("offset", [0, 3600])
def test_time_runs_on_when_the_writer_starts_again_with_another_clock(offset, tmp_path):
    first = filmed(RAMP[:15], tmp_path / "a.ts")
    second = ffmpeg("-i", first, "-c", "copy", "-output_ts_offset", offset, tmp_path / "b.ts")
    times = [picture.seconds for picture in through_pipe(first.read_bytes() + second.read_bytes())]
    assert len(times) >= 6
    assert times == sorted(set(times))
    assert times[-1] < 60


def test_frames_before_the_first_key_frame_are_left_out(tmp_path):
    video = filmed([FLAT] * 20, tmp_path / "a.mkv", "-c:v", "mpeg4", "-q:v", 2, "-g", 10)
    late = ffmpeg("-i", video, "-ss", 0.1, "-c", "copy", "-copyinkf", tmp_path / "b.mkv")
    colours = [picture.pixels[20, 20].tolist() for picture in through_pipe(late.read_bytes())]
    assert colours == [pytest.approx(RED, abs=4)] * 2


def test_a_pipe_that_is_cut_short_just_ends(tmp_path):
    data = filmed([np.roll(SMALL, 9 * at, 0) for at in range(20)], tmp_path / "a.ts").read_bytes()
    assert 0 < len(through_pipe(data[: len(data) // 2 + 1])) < 4


@pytest.mark.parametrize("data", [b"", b"text", b"ffconcat version 1.0\nfile a.ts\n"])
def test_a_pipe_of_anything_else_is_refused(data):
    with pytest.raises(InvalidInput, match="is not video that can be piped"):
        through_pipe(data)


def test_an_mp4_with_its_index_at_the_end_is_refused(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(20, 240, 320, 3), dtype=np.uint8)
    with pytest.raises(InvalidInput, match="MP4"):
        through_pipe(filmed(noise, tmp_path / "a.mp4").read_bytes())


@pytest.mark.parametrize("source", ["rtps://nurse:secret@127.0.0.1/room", "secret.mp4", "rtsp://", ""])
def test_an_unknown_source_is_refused_and_not_repeated(source):
    with pytest.raises(InvalidInput, match="the source must be") as error:
        feed_of(source)
    assert "secret" not in str(error.value)


def test_an_absent_device():
    with pytest.raises(InvalidInput, match="cannot be opened: it is absent"):
        next(live(feed_of("/dev/v4l/by-id/absent")))


@pytest.mark.parametrize(("matrix", "tag"), [("bt709", 2), ("bt709", 1)])
def test_rtsp_colours_follow_the_tag_or_else_the_size(rtsp, matrix, tag, tmp_path):
    scale = ("-vf", f"scale=960:720:out_color_matrix={matrix}", "-colorspace", tag)
    with rtsp.playing(filmed([FLAT] * 60, tmp_path / "a.mp4", *scale, *H264, "-g", 15, rate=60)):
        (shown,) = islice(live(feed_of(rtsp.address())), 1)
    assert shown.picture.pixels[20, 20].tolist() == pytest.approx(RED, abs=4)


def test_a_stream_that_stays_lost_ends(rtsp, tmp_path):
    notes = []
    with rtsp.playing(filmed([FLAT] * 60, tmp_path / "a.mp4", *H264, "-g", 15, rate=60)):
        pictures = live(feed_of(rtsp.address()), notes=notes)
        next(pictures)
    assert not any(shown.follows_loss for shown in pictures)
    assert [note.split()[0] for note in notes] == ["Lost", "Gave"]


@pytest.mark.long
def test_the_time_of_a_stream_that_hangs_runs_on(rtsp, tmp_path, monkeypatch):
    monkeypatch.setattr("endorank.media.feeds.SILENT_SECONDS", 2)
    video = filmed([FLAT] * 60, tmp_path / "a.mp4", *H264, "-g", 15, rate=60)
    notes = []
    pictures = live(feed_of(rtsp.address()), patience=60, notes=notes)
    with rtsp.playing(video) as encoder, ThreadPoolExecutor(1) as reading:
        next(pictures)
        began = time.monotonic()
        encoder.send_signal(signal.SIGSTOP)
        after_loss = reading.submit(next, (shown for shown in pictures if shown.follows_loss))
        eventually(lambda: notes)
        silent_for = time.monotonic() - began
        with rtsp.playing(video):
            assert after_loss.result().picture.seconds >= silent_for
    pictures.close()
