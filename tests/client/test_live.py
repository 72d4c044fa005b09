"""A live sender drops frames, and does not queue them."""

import threading

import pytest

from endorank.client import Capture, Deferred, stream_live
from endorank.client.live import MAX_WAITING
from endorank.errors import InvalidInput
from support.pictures import picture

IMAGE = picture(1)


def capture(index, **more):
    return Capture(index=index, image=IMAGE, time_seconds=index / 5, **more)


def test_a_source_that_the_service_keeps_up_with_loses_nothing(service):
    answered = threading.Semaphore(0)

    def source():
        for index in range(5):
            yield capture(index)
            answered.acquire()

    study = stream_live(service.admin, "s", source(), on_frame=lambda _: answered.release(), day=3)
    assert [frame.index for frame in study.curve.frames] == [0, 1, 2, 3, 4]
    assert (study.info.complete, study.info.frames_dropped, study.info.day) == (True, 0, 3)


def test_while_no_result_comes_frames_are_dropped_unmade_and_a_loss_among_them_is_told(service):
    made = []
    is_sending, has_ended = threading.Event(), threading.Event()

    def make(index):
        made.append(index)
        is_sending.set()
        has_ended.wait()
        return capture(index)

    def source():
        for index in range(200):
            yield Deferred(index, lambda index=index: make(index), source_was_lost=index == 50)
            is_sending.wait()
        has_ended.set()

    study = stream_live(service.admin, "s", source())
    frames = study.curve.frames
    assert [frame.index for frame in frames] == made
    assert (made[0], made[-1]) == (0, 199)
    assert made[1] >= 200 - MAX_WAITING
    assert (study.info.complete, study.info.frames_dropped) == (True, 200 - len(made))
    assert [frame.index for frame in frames if frame.source_was_lost] == [made[1]]


def test_stop_ends_the_study_though_the_source_is_silent(service):
    stop, is_over = threading.Event(), threading.Event()

    def source():
        yield capture(0)
        is_over.wait()

    study = stream_live(service.admin, "s", source(), on_frame=lambda _: stop.set(), stop=stop)
    is_over.set()
    assert (study.info.complete, study.info.frames_received) == (True, 1)


def test_a_source_that_fails_leaves_the_study_incomplete(service):
    answered = threading.Event()

    def source():
        yield capture(0)
        answered.wait()
        raise OSError("unplugged")

    with pytest.raises(OSError, match="unplugged"):
        stream_live(service.admin, "s", source(), on_frame=lambda _: answered.set())
    assert not service.admin.study("s").info.complete


def test_mistakes_are_named(service):
    with pytest.raises(InvalidInput, match="no frame came"):
        stream_live(service.admin, "none", [])
    assert list(service.admin.studies()) == []
    with pytest.raises(InvalidInput, match="needs time_seconds"):
        stream_live(service.admin, "timeless", [Capture(index=0, image=IMAGE)])

    answered = threading.Event()

    def repeating():
        yield capture(3)
        answered.wait()
        yield capture(3)

    with pytest.raises(InvalidInput, match="must rise, but 3 follows 3"):
        stream_live(service.admin, "repeated", repeating(), on_frame=lambda _: answered.set())
