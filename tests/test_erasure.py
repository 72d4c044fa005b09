"""Deleting patients and studies."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from endorank import errors
from endorank.labelling.messages import Answer, AnswerRecord, PoolImage
from endorank.settings import Settings
from support.pictures import captures, picture
from support.servers import Minio, eventually, free_port
from support.service import Service
from support.streams import Code, frame, send, start


def stored_frames(service):
    return len(list(service.platform.objects.names("v1/frames/")))


@pytest.mark.parametrize("deleted", ["patient", "study"])
def test_a_paused_client_does_not_bring_back_what_was_deleted(settings, model, deleted):
    acknowledged = threading.Event()

    def pausing():
        first, second = captures(2)
        yield first
        acknowledged.wait()
        eventually(lambda: not any(thread.name.endswith("(_dispatch)") for thread in threading.enumerate()))
        service.admin.delete_patient("p") if deleted == "patient" else service.admin.delete_study("study")
        yield second

    with Service(settings.model_copy(update={"idle_seconds": 1}), model) as service:
        with pytest.raises(errors.NotFound, match="deleted"):
            service.admin.stream_study(
                "study", pausing(), patient_id="p", on_frame=lambda _: acknowledged.set()
            )
        assert (list(service.admin.studies()), stored_frames(service)) == ([], 0)


def test_nor_does_a_client_that_only_repeats_its_start(any_service):
    send(any_service, start(patient_id="p"), frame(0))
    any_service.admin.delete_patient("p")
    assert send(any_service, start(patient_id="p"), frame(1))[1] == Code.NOT_FOUND
    assert list(any_service.admin.studies()) == []


def test_a_study_is_not_the_patient_of_the_same_name(any_service):
    admin = any_service.admin
    admin.stream_study("theirs", captures(1), patient_id="42")
    left, right = (row.key for row in admin.stream_study("42", others()).curve.frames)
    admin.import_study("42")
    admin.import_answers([AnswerRecord(left=left, right=right, answer=Answer(verdict="same"), rater="r")])

    assert admin.delete_patient("42").studies == 1
    assert ([info.study_id for info in admin.studies()], stored_frames(any_service)) == (["42"], 2)
    assert len(admin.export_answers()) == 1

    erased = admin.delete_patientless_study("42")
    assert (erased.studies, erased.frames, erased.answers, stored_frames(any_service)) == (1, 2, 1, 0)


def test_the_command_erases_only_a_study_that_has_no_patient(service):
    service.admin.stream_study("theirs", captures(1), patient_id="p")
    service.admin.stream_study("nobody's", others())
    assert "has a patient" in service.run("delete-patient", "--study", "theirs", "--yes", status=1).stderr
    assert "1 studies, 2 frames" in service.run("delete-patient", "--study", "nobody's", "--yes").stdout


def others():
    return [capture.changed(image=picture(capture.index)) for capture in captures(2)]


@pytest.mark.parametrize("finisher", ["a retry", "the service"])
def test_a_deletion_that_the_object_store_cut_short_is_finished(model, finisher):
    with (
        Minio() as minio,
        Service(Settings(port=free_port(), drain_seconds=0, **minio.new_bucket()), model) as service,
    ):
        service.admin.stream_study("study", captures(2))
        if finisher == "a retry":
            service.conductor.stop()
        minio.stop()
        for _ in range(2):
            with pytest.raises(errors.Unavailable):
                service.admin.delete_study("study")
        minio.start()
        if finisher == "a retry":
            service.admin.delete_study("study")
        eventually(lambda: stored_frames(service) == 0, 30)


def test_what_is_kept_of_an_id_cannot_be_matched_without_the_key(service, tmp_path):
    next(service.admin.import_frames([PoolImage(image=picture(0), patient_id="7654321")]))
    service.admin.stream_study("ACC-123", captures(1), patient_id="5550123")
    assert "ACC-123" in {event.subject for event in service.admin.audit_events()}
    service.admin.delete_patient("5550123")

    kept = b"".join(file.read_bytes() for file in service.settings.home.glob("endorank.db*"))
    unkeyed = [hashlib.sha256(f"patient {id}".encode()).hexdigest()[:32] for id in ("5550123", "7654321")]
    assert [trace for trace in ["ACC-123", *unkeyed] if trace.encode() in kept] == []
    subjects = {event.action: event.subject for event in service.admin.audit_events()}
    assert subjects["sent study"] == "deleted study 1"
    with Service(Settings(home=tmp_path / "other", port=free_port())) as other:
        assert subjects["deleted patient"] != other.platform.digests.patient("5550123")


def test_replicas_share_the_key_and_without_it_deletion_fails_loudly(any_settings):
    def replica():
        return Service(any_settings.model_copy(update={"port": free_port()}))

    with replica() as first, replica() as second:
        for number in range(2):
            next(first.admin.import_frames([PoolImage(image=picture(number), patient_id=f"p{number}")]))
        assert second.admin.delete_patient("p0").frames == 1
        (key,) = first.platform.objects.names("v1/keys/")
        first.platform.objects.delete(key)
    with replica() as later:
        with pytest.raises(errors.NotReady, match=f"{key}.*restore it"):
            later.admin.delete_patient("p1")
        assert list(later.platform.objects.names("v1/keys/")) == []


def test_a_patient_who_is_deleted_while_their_study_is_pooled_stays_deleted(any_service, monkeypatch):
    any_service.admin.stream_study("study", captures(1), patient_id="p")
    frames = any_service.platform.frames
    read = frames.pixels

    def read_and_delete(key):
        pixels = read(key)
        any_service.admin.delete_patient("p")
        return pixels

    monkeypatch.setattr(frames, "pixels", read_and_delete)
    with pytest.raises(errors.NotFound, match="deleted"):
        any_service.admin.import_study("study")
    assert any_service.admin.pool_size().patients == 0
    eventually(lambda: stored_frames(any_service) == 0)


def test_deletions_among_streams_of_the_same_frames_leave_none_and_lose_none(any_service):
    admin = any_service.admin

    def come_and_go(worker):
        for visit in range(6):
            name = f"{worker}-{visit}"
            admin.stream_study(name, captures(4), patient_id=name)
            assert all(admin.frame_png(name, index) for index in range(4))
            admin.delete_patient(name) if visit % 2 else admin.delete_study(name)

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(come_and_go, range(4)))
    assert stored_frames(any_service) == 0
