"""Whose study an id means."""

import grpc
import pytest
from pydantic import ValidationError

from endorank import errors
from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.frames.masks import Mask
from support.pictures import captures, picture
from support.service import Service
from support.streams import Code, LiveCall, end, frame, send, start


def test_another_sender_can_neither_add_to_a_study_nor_close_it(any_service):
    send(any_service, start(patient_id="p"), frame(0))
    other = any_service.client("other", "system")
    for sent in ([Capture(index=1, image=picture(1))], [Capture(index=0, image=picture(0))]):
        with pytest.raises(errors.Conflict, match="exists, from another sender"):
            other.stream_study("study", sent)
    info = any_service.admin.study("study").info
    assert (info.frames_received, info.complete) == (1, False)


def test_no_frame_of_another_examination_joins_an_unfinished_study(service):
    send(service, start(), frame(0, seed=77))
    with pytest.raises(errors.Conflict, match="a study with this id exists"):
        service.admin.stream_study("study", captures(40))
    assert service.admin.study("study").info.frames_received == 1
    assert len(list(service.platform.objects.names("v1/frames/"))) == 1


def test_a_stream_never_gets_the_curve_of_a_later_study_with_its_id(any_service):
    with LiveCall(any_service, start(patient_id="p")) as live:
        live.ask(frame(0))
        any_service.admin.delete_study("study")
        any_service.admin.stream_study("study", captures(1), patient_id="q")
        with pytest.raises(grpc.RpcError):
            live.ask(end(1))
        assert (live.call.code(), live.call.details()) == (Code.NOT_FOUND, "the study was deleted")


@pytest.mark.parametrize("sent", [[], [Capture(index=0, image=b"junk")]])
def test_a_study_with_nothing_readable_is_refused_and_leaves_its_id_free(any_service, sent):
    with pytest.raises(errors.InvalidInput, match="not kept"):
        any_service.admin.stream_study("study", sent, patient_id="typo")
    assert list(any_service.admin.studies()) == []
    assert any_service.admin.stream_study("study", captures(1), patient_id="p").info.complete


def test_a_change_of_masks_in_mid_study_is_named(settings, model):
    with Service(settings, model) as service:
        send(service, start(), frame(0))
    masked = settings.model_copy(update={"masks": (Mask(left=0.4, top=0.4, right=0.6, bottom=0.6),)})
    with Service(masked) as service:
        _, code, details = send(service, start(), frame(1), end(2))
    assert (code, "masks have changed" in details) == (Code.ALREADY_EXISTS, True)


def test_space_around_an_id_makes_no_other_patient_or_study(any_service):
    admin = any_service.admin
    admin.stream_study("first", captures(1), patient_id="P-003")
    info = admin.stream_study(" second ", captures(2), patient_id="P-003\N{NO-BREAK SPACE}").info
    assert (info.study_id, info.patient_id) == ("second", "P-003")
    assert admin.compare("first ", "second").after.info == info
    assert send(any_service, start("  "))[1] == Code.INVALID_ARGUMENT
    with pytest.raises(ValidationError, match="day"):
        admin.stream_study("far", captures(1), day=2**31)


@pytest.mark.parametrize(("unit", "cause"), [(1 / 60, "over 60 a second"), (3_600_000, "hours")])
def test_times_that_cannot_be_seconds_are_refused_and_nothing_is_lost(service, unit, cause):
    sent = [capture.changed(time_seconds=unit * capture.index / 5) for capture in captures(6)]
    with pytest.raises(errors.InvalidInput, match=f"{cause}.*must be in seconds"):
        service.admin.stream_study("study", sent)
    info = service.admin.study("study").info
    assert (info.complete, info.frames_received) == (False, 6)


def test_a_study_with_no_frames_yet_takes_none_that_name_no_patient(service):
    send(service, start(patient_id="p"))
    with pytest.raises(errors.Conflict, match="another patient id"):
        service.admin.stream_study("study", captures(1))
    assert send(service, start(resumes=1), frame(0), end(1))[1] == Code.OK


def test_a_listing_shows_no_score_for_a_study_that_is_not_evaluable(service):
    unseen = [Capture(index=index, image=synthetic.jpeg(synthetic.red_out(index))) for index in range(1, 8)]
    study = service.admin.stream_study("mostly unseen", [*captures(1), *unseen])
    assert study.curve.summary.worst_score is not None
    assert [info.worst_score for info in (study.info, *service.admin.studies())] == [None, None]
