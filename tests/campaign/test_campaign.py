import unicodedata

import pytest
from pydantic import ValidationError

from endorank import errors
from endorank.campaign.messages import Stage
from endorank.campaign.plan import Plan
from endorank.labelling.messages import PoolImage, PoolSize
from support.pictures import TINY, captures, picture
from support.raters import answer_all, fill_pool, trained
from support.servers import eventually

PLAN = Plan(r=40, s=10, k=1, recipe=TINY, test_pairs=40, validation_grades=16)


@pytest.fixture
def grades(service, drawn_data):
    return fill_pool(service.admin, drawn_data)


def test_percents_count_frames_outside_the_test_split():
    pool = PoolSize(training=553, validation=98, test=161)
    assert [Plan(r=20, s=5).pairs_in_round(number, pool) for number in range(3)] == [130, 33, 32]
    assert Plan(r=200, s=50, unit="pairs").pairs_in_round(1, pool) == 50
    with pytest.raises(ValidationError, match="110%"):
        Plan(r=20, s=10, k=9)


def test_steps_out_of_order_say_what_comes_first(service, drawn_data):
    with pytest.raises(errors.NotReady, match="import"):
        service.admin.start_campaign(PLAN)
    with pytest.raises(errors.NotReady, match="start a campaign"):
        service.admin.next_round()
    fill_pool(service.admin, drawn_data)
    assert service.admin.start_campaign(PLAN).plan == PLAN
    assert service.admin.campaign().advice == "Waiting for raters: 82 to compare and 16 to grade."
    with pytest.raises(errors.NotReady, match="still open"):
        service.admin.next_round()
    with pytest.raises(errors.NotReady, match="no rater has yet"):
        service.admin.next_round(force=True)


def test_a_pool_of_one_patient_is_warned_of_and_deleted_however_the_id_is_typed(service):
    from_macos = unicodedata.normalize("NFD", "José  Peña")
    list(service.admin.import_frames(PoolImage(image=picture(at), patient_id=from_macos) for at in range(2)))
    assert "for a model to be calibrated or tested" in service.admin.campaign().advice
    service.admin.stream_study("theirs", captures(1), patient_id=from_macos)
    erased = service.admin.delete_patient("José Peña")
    assert (erased.studies, erased.frames) == (1, 3)


def test_a_campaign_ends_after_k_rounds_and_can_be_extended(service, grades, model):
    service.admin.start_campaign(PLAN.changed(strategy="uncertainty"))
    for _ in range(2):
        answer_all(service.admin, grades)
        assert trained(service.admin).model.test_accuracy > 0.7
    assert "All rounds are done" in service.admin.campaign().advice
    assert [one.model_id for one in service.admin.models() if one.served] == [model.id]

    service.admin.start_campaign(PLAN.changed(k=2, strategy="fisher"))
    eventually(lambda: len(service.admin.campaign().rounds) == 3)
    answer_all(service.admin, grades)
    last = trained(service.admin).model
    standing = service.admin.campaign()
    assert (
        last.training_pairs
        == standing.cost.training_pairs
        == round(0.6 * (standing.pool.training + standing.pool.validation))
    )
    assert "test accuracy went from" in standing.advice


def test_cancelled_training_loses_nothing(service, grades):
    service.admin.start_campaign(PLAN.changed(epochs=100_000))
    answered = answer_all(service.admin, grades)
    service.admin.next_round()
    eventually(lambda: (progress := service.admin.campaign().rounds[0].progress) and progress.step)
    standing = service.admin.cancel_training()
    assert (standing.rounds[0].stage, standing.rounds[0].error) == ("collecting", "training was cancelled")
    assert standing.cost.answers == len(answered)

    service.admin.start_campaign(PLAN)
    assert trained(service.admin).stage is Stage.DONE


def test_deleting_a_patient_leaves_nothing_of_theirs(any_service, drawn_data):
    admin, objects = any_service.admin, any_service.platform.objects
    grades = fill_pool(admin, drawn_data)
    theirs = list(grades)[:4]
    admin.start_campaign(PLAN.changed(r=90))
    answer_all(admin, grades)
    learner = trained(admin).model.model_id
    shared, own = (
        frame.key
        for frame in admin.stream_study("theirs", captures(2), patient_id="synthetic-0").curve.frames
    )
    admin.stream_study("another", captures(2)[:1])

    erased = admin.delete_patient("synthetic-0")
    assert (erased.studies, erased.frames, erased.flagged_model_ids) == (1, 5, [learner])
    assert erased.answers >= 4
    assert [info.study_id for info in admin.studies()] == ["another"]
    assert any_service.platform.frames.png(shared)
    assert not list(objects.names("v1/scores/"))
    stored = [name.encode() + objects.get(name) for name in objects.names("v1/")]
    stored += [file.read_bytes() for file in any_service.settings.home.glob("endorank.db*")]
    stored += [record.model_dump_json().encode() for record in admin.export_answers()]
    assert not [key for key in [*theirs, own] if any(key.encode() in data for data in stored)]
    with pytest.raises(errors.NotFound):
        admin.delete_patient("synthetic-0")

    answer_all(admin, grades)
    successor = trained(admin).model
    assert (successor.saw_deleted_patient, successor.provenance["start_model_id"]) == (False, None)
