"""What a study keeps when its time has run out, and what each reader is told."""

from dataclasses import replace
from datetime import timedelta

import pytest

from endorank import doctor, errors
from endorank.client import Capture, Mark, PoolImage
from endorank.registry import lineage
from endorank.store import schema
from endorank.store.frames import FrameStore
from endorank.studies.messages import Start
from support.pictures import picture
from support.retention import age, expire
from support.servers import eventually
from support.service import Service
from support.streams import frame, send, start

WORST = 4  # the index of the one diseased frame


def examination(seed=0):
    return [Capture(index=at, image=picture(seed + at, 3 * (at == WORST))) for at in range(5)]


def store(service, study_id, seed=0, **options):
    """An examination in which only one frame is a peak, whatever the tiny model makes of the others."""
    number = service.admin.stream_study(study_id, examination(seed), **options).info.study_number
    with service.platform.database.write() as sql:
        rows = schema.study_frames.update().filter_by(study=number)
        sql.execute(rows.where(schema.study_frames.c.index != WORST).values(score=-99))
    return service.admin.study(study_id)


def stored_keys(service):
    names = service.platform.objects.names("v1/frames/")
    return {name.rpartition("/")[2].partition(".")[0] for name in names}


def test_an_expired_study_keeps_its_curve_its_worst_frame_and_what_others_hold(any_service):
    admin = any_service.admin
    before = store(any_service, "old", patient_id="p").curve
    keys = [row.key for row in before.frames]
    assert before.summary.worst_frames == [WORST]
    list(admin.import_frames([PoolImage(image=picture(0, 0), patient_id="q")]))
    age(any_service, 31)
    admin.stream_study("young", [Capture(index=0, key=keys[1])])
    expire(any_service, days=30)
    expire(any_service, days=30)

    after = admin.study("old").curve
    assert after.summary == before.summary
    assert [row.expired for row in after.frames] == [True, True, True, True, False]
    assert stored_keys(any_service) == {keys[0], keys[1], keys[WORST]}
    assert admin.frame_png("old", WORST) and admin.heat_map("old", WORST) and admin.frame_png("young", 0)
    for fetch in (admin.frame_png, admin.heat_map):
        with pytest.raises(errors.NotFound, match="frame 2 is gone: the study's retention time ran out on"):
            fetch("old", 2)
    events = [(one.user, one.subject) for one in admin.audit_events() if one.action == "expired frames"]
    assert events == [("(retention)", "old 4 expired, 1 kept")]

    admin.delete_study("young")
    assert admin.delete_patient("p").frames == 1
    assert stored_keys(any_service) == {keys[0]}


def test_it_is_off_by_default_and_the_service_does_it_once_it_is_set(settings, model, monkeypatch):
    monkeypatch.setattr("endorank.erasure.OVERDUE", timedelta())
    monkeypatch.setattr("endorank.platform.conductor.CHORE_SECONDS", 0.2)
    with Service(settings, model) as service:
        store(service, "old")
        age(service, 9000)
        service.platform.studies.retention.expire_overdue()
        assert len(stored_keys(service)) == 5

    def findings():
        return {finding.check: finding for finding in doctor.examine(settings, None)}

    settings = settings.model_copy(update={"retention_days": 30})
    assert "1 studies should have expired" in findings()["retention"].text
    with Service(settings) as service:
        eventually(lambda: len(stored_keys(service)) == 1)
        found = findings()
    assert found["retention"].text == "a study keeps all its frames for 30 days; 1 studies have expired"
    assert found["contents"].text == "1 models and 1 frames match their hashes"


def test_an_expired_study_is_compared_by_its_own_model_and_pools_what_is_left(service, model):
    admin = service.admin
    store(service, "old")
    age(service, 31)
    other = service.platform.models.put(model.amended(mask_seed=9))
    lineage.register(service.platform.database, other)
    admin.promote(other)
    admin.stream_study("new", examination(10))
    expire(service, days=30)

    assert admin.compare("old", "new").after.curve.model_id == model.id
    for refused in (lambda: admin.rescore("old"), lambda: admin.compare("old", "new", other)):
        with pytest.raises(errors.NotReady, match="old cannot be scored again: the study's retention time"):
            refused()
    assert [result.outcome for result in admin.import_study("old")] == ["added"] + ["expired"] * 4


def test_each_segments_worst_frame_stays_and_so_does_one_that_a_mark_hides(service):
    store(service, "study")
    rectum = Mark(kind="segment", segment="rectum", first_index=1, last_index=1)
    service.admin.add_marks(
        "study", [rectum, Mark(kind="exclude", first_index=2, last_index=4, reason="dye")]
    )
    age(service, 31)
    expire(service, days=30)
    kept = {row.index for row in service.admin.study("study").curve.frames if not row.expired}
    assert kept == {0, 1, WORST}  # 0 is now the worst of the whole


def test_sending_it_again_brings_the_pictures_back_for_another_term(service):
    before = store(service, "study")
    age(service, 31)
    expire(service, days=30)
    assert service.admin.stream_study("study", examination()).curve == before.curve
    expire(service, days=30)
    assert len(stored_keys(service)) == 5
    age(service, 31)
    expire(service, days=30)
    assert len(stored_keys(service)) == 1


def test_an_unfinished_study_has_a_day_and_then_loses_even_frames_with_no_row(service, monkeypatch):
    send(service, start(), frame(0))
    intake = service.platform.studies.open(Start(study_id="study"), "admin")
    monkeypatch.setattr(service.platform.scoring.batcher, "submit", None)  # a crash before the row is written
    with pytest.raises(TypeError):
        intake.add([Capture(index=2, image=picture(2, 0))])
    age(service, 0.5)
    expire(service, days=0.1)
    assert len(stored_keys(service)) == 2
    age(service, 1)
    expire(service, days=0.1)
    assert len(stored_keys(service)) == 1


def test_an_outage_loses_track_of_nothing_and_holds_up_further_studies(service, monkeypatch):
    def fail(*_):
        raise errors.Unavailable("the store is down")

    store(service, "first")
    store(service, "second", seed=10)
    age(service, 31)
    monkeypatch.setattr("endorank.studies.retention.MAX_BACKLOG", 3)
    with monkeypatch.context() as outage, pytest.raises(errors.Unavailable):
        outage.setattr(FrameStore, "delete", fail)
        expire(service, days=30)
    assert len(stored_keys(service)) == 10
    service.platform.eraser.finish_overdue()
    assert len(stored_keys(service)) == 6
    expire(service, days=30)
    assert len(stored_keys(service)) == 2


def test_a_study_that_is_sent_again_while_it_waits_for_its_turn_does_not_expire(any_service):
    store(any_service, "first")
    store(any_service, "second", seed=10)
    age(any_service, 31)
    retention = any_service.platform.studies.retention

    def build_curve_as_the_second_comes(model_id, rows, marks):
        if rows[0].key == any_service.admin.study("first").curve.frames[0].key:
            any_service.admin.stream_study("second", examination(10))
        return retention.build_curve(model_id, rows, marks)

    replace(retention, days=30, build_curve=build_curve_as_the_second_comes).expire_overdue()
    assert any(row.expired for row in any_service.admin.study("first").curve.frames)
    assert not any(row.expired for row in any_service.admin.study("second").curve.frames)


def test_deleting_a_patient_does_not_leave_their_expired_frames_to_the_background(any_service, monkeypatch):
    monkeypatch.setattr("endorank.erasure.OVERDUE", timedelta(days=1))
    store(any_service, "old", patient_id="p")
    age(any_service, 31)
    replace(any_service.platform.studies.retention, days=30).expire_overdue()
    assert any_service.admin.delete_patient("p").frames == 5
    assert stored_keys(any_service) == set()
