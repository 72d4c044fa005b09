import queue
import random
import threading
import time

import pytest

from endorank import errors
from endorank.client import Capture, Client, Segment
from endorank.experiments import synthetic
from endorank.frames.cleaning import clean
from endorank.frames.decoding import MAX_BYTES
from endorank.registry import lineage
from endorank.v1 import studies_pb2 as pb
from support.pictures import captures, picture
from support.servers import eventually
from support.service import Service
from support.streams import Code, end, frame, open_call, send, start


def test_a_study_becomes_a_curve_that_follows_severity(any_service):
    live = []
    study = any_service.admin.stream_study("study", captures(20), patient_id="p", day=3, on_frame=live.append)

    scores = [frame.score for frame in study.curve.frames]
    assert [frame.score for frame in live] == scores
    assert max(scores[:4]) < min(scores[-4:])
    assert study.info.complete
    assert study.info.worst_score == study.curve.summary.worst_score == max(scores)
    assert any_service.admin.study("study") == study
    assert list(any_service.admin.studies()) == [study.info]
    assert clean(any_service.admin.frame_png("study", 4)).key == live[4].key
    rescored = any_service.admin.rescore("study").curve
    assert [frame.score for frame in rescored.frames] == pytest.approx(scores, abs=0.02)


def test_a_frame_is_stored_and_answered_while_the_client_is_still_sending(service):
    requests = queue.Queue()
    call = open_call(service, iter(requests.get, None))
    requests.put(start())
    requests.put(frame(0))
    next(call)
    result = next(call).frame
    assert clean(service.platform.frames.png(result.key)).key == result.key
    assert service.admin.study("study").curve.frames[0].score == result.score

    call.cancel()
    requests.put(None)
    assert not service.admin.study("study").info.complete


def test_a_stream_without_its_end_is_incomplete_and_resumes_with_its_model(any_service, model):
    responses, code, _ = send(any_service, start(), frame(0), frame(3))
    assert (code, len(responses)) == (Code.FAILED_PRECONDITION, 3)
    info = any_service.admin.study("study").info
    assert (info.complete, info.worst_score) == (False, None)

    other = any_service.platform.models.put(model.amended(mask_seed=9))
    lineage.register(any_service.platform.database, other)
    any_service.admin.promote(other)
    (started, *_, last), code, _ = send(any_service, start(), frame(2), frame(1), frame(3), end(4))
    assert started.started == pb.Started(
        model_id=model.id, next_index=4, missing_indices=[1, 2], study_number=1
    )
    assert (code, last.study.info.complete, last.study.info.frames_received) == (Code.OK, True, 4)
    assert send(any_service, start("new"))[0][0].started.model_id == other


def test_resending_is_harmless_and_identical_frames_both_count(any_service):
    first = send(any_service, start(), frame(0), frame(0), frame(1, seed=0), end(2))[0][-1].study
    scores = [row.score for row in first.curve.frames]
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)  # float32 rounds by the shape of the batch
    assert first.curve.summary.frames_scored == 2
    assert list(first.curve.summary.worst_frames) == [scores.index(max(scores))]
    assert send(any_service, start(), frame(1, seed=0), end(2))[0][-1].study == first


@pytest.mark.parametrize(
    ("requests", "code", "cause"),
    [
        ([frame(0)], Code.INVALID_ARGUMENT, "one start"),
        ([start(), start()], Code.INVALID_ARGUMENT, "one start"),
        ([start("")], Code.INVALID_ARGUMENT, "study_id"),
        ([start("a\0b")], Code.INVALID_ARGUMENT, "control characters"),
        ([start(), frame(0), frame(0, seed=1)], Code.ALREADY_EXISTS, "index 0"),
        ([start(), frame(0), frame(2), end(3)], Code.FAILED_PRECONDITION, "first at index 1"),
        ([start(), frame(0), frame(1), end(1)], Code.INVALID_ARGUMENT, "index 1 was sent"),
        ([start(), frame(2**31, seed=0)], Code.INVALID_ARGUMENT, "250000"),
        ([start(), frame(0, image=b"", time_seconds=float("nan"))], Code.INVALID_ARGUMENT, "time_seconds"),
        ([start(), frame(0, image=b"", segment=99)], Code.INVALID_ARGUMENT, "segment"),
    ],
)
def test_a_wrong_stream_gets_its_cause_and_completes_nothing(service, requests, code, cause):
    _, got, details = send(service, *requests)
    assert got == code
    assert cause in details
    assert not any(info.complete for info in service.admin.studies())


def test_a_complete_study_cannot_change(service):
    before = service.admin.stream_study("study", captures(2), patient_id="p")
    assert send(service, start(), frame(2), end(3))[1] == Code.ALREADY_EXISTS
    assert send(service, start(patient_id="q"), end(2))[1] == Code.ALREADY_EXISTS
    assert service.admin.study("study") == before


def test_one_bad_frame_fails_alone(any_service):
    any_service.platform.objects.put("incoming/a.jpg", picture(1))
    sources = [
        {"image": picture(1), "segment": Segment.RECTUM},
        {"image": picture(2)[:2000]},
        {"key": "incoming/a.jpg"},
        {"key": clean(picture(1)).key},
        {"key": "incoming/absent.jpg"},
        {"key": "../endorank.db"},
        {"image": bytes(MAX_BYTES + 9_000_000)},
        {"image": synthetic.jpeg(synthetic.red_out(0)), "segment": Segment.SIGMOID},
    ]
    any_service.admin.stream_study("earlier", [Capture(index=0, image=picture(1))])
    curve = any_service.admin.stream_study(
        "study", (Capture(index=i, **s) for i, s in enumerate(sources))
    ).curve

    assert [frame.index for frame in curve.frames if frame.error] == [1, 4, 5, 6]
    assert len({curve.frames[index].key for index in (0, 2, 3)}) == 1
    assert (curve.frames[7].flaw, curve.frames[7].smoothed, curve.frames[7].grade) == ("red_out", None, None)
    assert curve.frames[7].score is not None
    assert (curve.summary.frames_scored, curve.summary.frames_rejected, curve.summary.percent_assessable) == (
        4,
        4,
        37.5,
    )
    assert [(s.segment, s.worst_score is None) for s in curve.segments] == [
        ("sigmoid", True),
        ("rectum", False),
    ]


def test_a_rejected_frame_can_be_made_good_before_the_end(service):
    responses, code, _ = send(service, start(), frame(0, image=b"junk"))
    assert responses[1].frame.error
    responses, code, _ = send(service, start(), frame(0), end(1))
    assert (
        code,
        responses[-1].study.info.frames_received,
        responses[-1].study.curve.summary.frames_scored,
    ) == (Code.OK, 1, 1)


def test_the_client_rides_out_a_restart(service):
    restarted = threading.Event()

    def restart_once(result):
        if result.index == 5 and not restarted.is_set():
            restarted.set()
            service.stop()
            threading.Timer(0.5, service.start).start()

    study = service.admin.stream_study("broken", iter(captures(60)), on_frame=restart_once)
    whole = service.admin.stream_study("whole", captures(60))
    assert [f.key for f in study.curve.frames] == [f.key for f in whole.curve.frames]
    assert study.info.worst_score == pytest.approx(whole.info.worst_score, abs=0.02)


def test_a_failing_source_leaves_the_study_incomplete(service):
    def failing():
        yield from captures(3)
        raise OSError("the camera fell off")

    with pytest.raises(OSError, match="camera"):
        service.admin.stream_study("study", failing())
    assert not service.admin.study("study").info.complete


def test_a_stalled_model_stops_the_client_from_sending(service):
    release, drawn = threading.Event(), []
    service.platform.scoring.batcher.submit(lambda frames: release.wait() and frames, [None], live=True)
    padded = picture(0) + bytes(500_000)

    def endless():
        yield start()
        for index in range(10_000):
            drawn.append(index)
            yield frame(index, image=padded)

    call = open_call(service, endless())
    eventually(lambda: len(drawn) > 8)
    time.sleep(2)
    assert len(drawn) < 60
    call.cancel()
    release.set()


def test_limits_on_open_and_idle_streams(settings, model):
    with Service(settings.model_copy(update={"max_streams": 1, "idle_seconds": 1.5}), model) as service:
        requests = queue.Queue()
        requests.put(start("idle"))
        idle = open_call(service, iter(requests.get, None))
        next(idle)
        with pytest.raises(errors.Overloaded, match="1 streams"):
            Client(settings=settings, patience_seconds=0).stream_study("refused", [])
        assert service.admin.stream_study("patient", captures(1)).info.complete
        assert idle.code() == Code.DEADLINE_EXCEEDED
        requests.put(None)


def test_studies_are_searched_and_paged(any_service):
    for study_id in ["Left_1", "left-2", "100%", "right"]:
        any_service.admin.stream_study(study_id, captures(1))
    assert [info.study_id for info in any_service.admin.studies("LEFT")] == ["left-2", "Left_1"]
    assert [info.study_id for search in "%_" for info in any_service.admin.studies(search)] == [
        "100%",
        "Left_1",
    ]
    first = any_service.platform.studies.stored.page(size=3)
    last = any_service.platform.studies.stored.page(size=3, token=first.next_page_token)
    assert ([info.study_id for info in last.studies], last.next_page_token) == (["Left_1"], "")
    with pytest.raises(errors.NotFound):
        any_service.admin.study("absent")


def test_two_studies_are_compared_by_one_model(service, model):
    severe, mild = ([Capture(index=0, image=picture(1, severity))] for severity in (3, 0))
    service.admin.stream_study("before", severe, patient_id="p")
    other = service.platform.models.put(model.amended(mask_seed=9))
    lineage.register(service.platform.database, other)
    service.admin.promote(other)
    service.admin.stream_study("after", mild, patient_id="p")
    service.admin.stream_study("stranger", mild, patient_id="q")

    change = service.admin.compare("before", "after")
    assert change.before.curve.model_id == change.after.curve.model_id == other
    assert change.worst_score_change < 0
    with pytest.raises(errors.InvalidInput, match="different patients"):
        service.admin.compare("before", "stranger")


def test_with_no_model_a_stream_says_so(settings):
    with Service(settings) as service, pytest.raises(errors.NotReady, match="no model"):
        service.admin.stream_study("study", [])


def test_only_its_sender_deletes_a_study_and_shared_frames_stay(any_service):
    sender, other = (any_service.client(name, "system") for name in ("sender", "other"))
    shared, own = (frame.key for frame in sender.stream_study("old", captures(2)).curve.frames)
    sender.stream_study("new", [Capture(index=0, key=shared)])
    with pytest.raises(errors.Forbidden, match="its sender"):
        other.delete_study("old")
    sender.delete_study("old")
    assert [info.study_id for info in sender.studies()] == ["new"]
    assert clean(sender.frame_png("new", 0)).key == shared
    with pytest.raises(errors.NotFound):
        any_service.platform.frames.png(own)


def test_no_order_of_messages_completes_a_study_with_a_gap(service):
    rng = random.Random(0)
    choices = [
        frame(0),
        frame(1),
        frame(2),
        frame(1, seed=7),
        frame(2, image=b"junk"),
        end(1),
        end(2),
        end(3),
    ]
    choices += [start("second start"), pb.StreamStudyRequest()]
    completed = 0
    for number in range(40):
        acknowledged, count = {}, None
        for _ in range(3):  # visits to one study
            requests = rng.choices(choices, [4, 4, 2, 1, 1, 1, 2, 1, 0.3, 0.3], k=rng.randrange(6))
            responses, code, _ = send(service, start(str(number)), *requests)
            assert code in (Code.OK, Code.INVALID_ARGUMENT, Code.ALREADY_EXISTS, Code.FAILED_PRECONDITION)
            for result in (response.frame for response in responses if response.frame.key):
                assert acknowledged.setdefault(result.index, result.key) == result.key
            if code is Code.OK:
                count = next(request.end.frame_count for request in requests if request.HasField("end"))
        study = service.admin.study(str(number))
        assert acknowledged.items() <= {(frame.index, frame.key) for frame in study.curve.frames}
        assert study.info.complete == (count is not None)
        assert count is None or [frame.index for frame in study.curve.frames] == list(range(count))
        completed += study.info.complete
    assert 0 < completed < 40


@pytest.mark.parametrize("deleted", ["after the stream breaks", "as the frame is being stored"])
def test_deletion_reaches_a_frame_that_was_never_acknowledged(any_service, deleted, monkeypatch):
    platform, key = any_service.platform, clean(picture(0)).key
    store = platform.frames.put_all

    def store_and_break(frames):
        store(frames)
        raise errors.Unavailable("the disk is full")

    def delete_and_store(frames):
        any_service.admin.delete_study("study")
        store(frames)

    monkeypatch.setattr(
        platform.frames, "put_all", store_and_break if "after" in deleted else delete_and_store
    )
    responses, code, _ = send(any_service, start(), frame(0), end(1))
    assert (len(responses), code) == (1, Code.UNAVAILABLE if "after" in deleted else Code.NOT_FOUND)
    if "after" in deleted:
        assert platform.frames.png(key)
        any_service.admin.delete_study("study")
    with pytest.raises(errors.NotFound):
        platform.frames.png(key)
