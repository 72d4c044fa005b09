"""Objects that were cut or changed where they lay."""

import pytest

from endorank import errors
from endorank.client import Capture
from endorank.frames.cleaning import clean
from endorank.labelling.messages import PoolImage
from support.pictures import captures, picture
from support.service import Service
from support.streams import Code, end, frame, send, start


def cut(service, folder):
    objects = service.platform.objects
    for name in list(objects.names(f"v1/{folder}/")):
        whole = objects.get(name)
        objects.put(name, whole[: len(whole) // 2])


def test_a_cut_frame_is_never_served_and_sending_it_again_mends_it(any_service):
    admin = any_service.admin
    (row,) = admin.stream_study("study", captures(1)).curve.frames
    cut(any_service, "frames")
    for read in (lambda: admin.frame_png("study", 0), lambda: admin.rescore("study")):
        with pytest.raises(errors.EndorankError, match=f"{row.key} is damaged"):
            read()
    by_key = [Capture(index=0, key=row.key), Capture(index=1, image=picture(1))]
    assert "damaged" in admin.stream_study("by key", by_key).curve.frames[0].error

    admin.stream_study("study", captures(1))
    assert clean(admin.frame_png("study", 0)).key == row.key


def test_importing_a_frame_again_mends_it(service):
    images = [PoolImage(image=picture(0), patient_id="p")]
    (result,) = service.admin.import_frames(images)
    cut(service, "frames")
    assert next(service.admin.import_frames(images)).outcome == "already_there"
    assert clean(service.platform.frames.png(result.key)).key == result.key


@pytest.mark.parametrize("folder", ["weights", "models"])
def test_a_damaged_model_is_no_fault_of_the_sender_and_a_restart_with_it_mends_it(settings, model, folder):
    with Service(settings, model) as service:
        cut(service, folder)
    with Service(settings) as service:
        _, code, details = send(service, start(), frame(0), end(1))
        assert (code, f"model {model.id} is damaged" in details) == (Code.DATA_LOSS, True)
    with Service(settings, model) as service:
        assert send(service, start(), frame(0), end(1))[1] == Code.OK


def test_damaged_cached_scores_are_made_anew(service, model):
    keys = [row.key for row in service.admin.stream_study("study", captures(2)).curve.frames]
    objects, scores = service.platform.objects, service.platform.scores
    before = scores.cached(model.id, keys)
    (name,) = objects.names("v1/scores/")
    objects.put(name, objects.get(name)[:-40] + bytes(40))
    assert scores.cached(model.id, keys).passes == pytest.approx(before.passes, abs=0.02)


def test_doctor_names_what_is_damaged(service, model):
    service.admin.stream_study("visit 1", captures(1))
    assert "1 models and 1 frames match" in service.run("doctor").stdout
    cut(service, "frames")
    cut(service, "weights")
    report = service.run("doctor", status=1).stdout
    assert "study visit 1: the stored frame" in report and f"model {model.id} is damaged" in report
