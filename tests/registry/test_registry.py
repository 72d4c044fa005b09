"""Testing, calibrating and promoting models."""

import pytest

from endorank import errors
from endorank.campaign.plan import Plan
from endorank.ranker.weights import pack, unpack
from endorank.registry import lineage, promotions
from support.pictures import TINY, captures
from support.raters import answer_all, fill_pool, true_answer

PLAN = Plan(r=40, s=10, k=1, recipe=TINY, test_pairs=40, validation_grades=16)


@pytest.fixture
def grades(service, drawn_data):
    return fill_pool(service.admin, drawn_data)


def test_a_clearly_worse_model_needs_force(service, grades, model):
    service.admin.start_campaign(PLAN)
    answer_all(service.admin, grades)
    backwards = unpack(model)
    backwards.head.weight.data *= -1
    lineage.register(service.platform.database, worse := service.platform.models.put(pack(backwards)))

    with pytest.raises(errors.NotReady, match="McNemar"):
        service.admin.promote(worse)
    assert service.admin.promote(worse, force=True).served
    assert service.admin.roll_back().model_id == model.id
    with pytest.raises(errors.NotReady, match="no other model"):
        service.admin.roll_back()


def test_only_a_calibrated_model_shows_grades(service, grades, model):
    lineage.register(
        service.platform.database, bare := service.platform.models.put(model.amended(calibration=None))
    )
    service.admin.promote(bare)
    curve = service.admin.stream_study("bare", captures(4)).curve
    assert {frame.grade for frame in curve.frames} == {curve.summary.worst_grade} == {None}
    with pytest.raises(errors.NotReady, match="needs 8 graded frames"):
        service.admin.calibrate(bare)

    service.admin.start_campaign(PLAN)
    answer_all(service.admin, grades)
    service.admin.promote(service.admin.calibrate(bare).model_id)
    curve = service.admin.stream_study("calibrated", captures(8)).curve
    assert curve.frames[0].grade < curve.frames[-1].grade
    assert sum(curve.summary.grade_shares) == pytest.approx(1) == sum(curve.frames[0].grade_probabilities)
    assert service.admin.study("bare").curve.grade_levels == ()


def test_a_model_that_outlives_a_patient_is_flagged_and_keeps_none_of_their_keys(service, grades, model):
    kept, deleted = list(grades)[-1], next(iter(grades))
    service.admin.delete_patient("synthetic-0")
    late = service.platform.models.put(model.amended(mask_seed=5))
    lineage.register(service.platform.database, late, [kept, deleted])
    assert service.platform.registry.get(late).saw_deleted_patient
    with service.platform.database.read() as sql:
        assert lineage.seen_by(sql, late) == {kept}


def test_promoting_leaves_all_models_tested_on_the_same_pairs(service, grades, model):
    others = [service.platform.models.put(model.amended(mask_seed=seed)) for seed in (1, 2)]
    for model_id in others:
        lineage.register(service.platform.database, model_id)
    service.admin.start_campaign(PLAN.changed(r=0, validation_grades=0))
    for model_id in others:
        for _ in range(15):
            (question,) = service.admin.lease().questions
            service.admin.answer(question.id, true_answer(question, grades))
        service.admin.promote(model_id)
    (count,) = {info.test_pairs for info in service.admin.models()}
    assert count > 15


def test_a_rollback_that_fails_changes_nothing(service, model):
    later = model.amended(mask_seed=3)
    promotions.push(service.platform.database, broken := "0" * 16, "admin")
    promotions.push(service.platform.database, service.platform.models.put(later), "admin")
    with pytest.raises(errors.NotFound, match=broken):
        service.admin.roll_back()
    assert service.admin.served_model_id() == later.id


def test_a_model_that_lacks_a_level_says_so_when_it_is_promoted_listed_and_read(service, model):
    full = model.card.calibration
    lacking = model.amended(calibration=full.changed(levels=full.levels[1:], cuts=full.cuts[1:]))
    lineage.register(service.platform.database, service.platform.models.put(lacking))
    assert "no frame of grade 0" in service.run("models", "promote", lacking.id).stderr
    assert "1 or lower, 2, 3" in service.run("models", "list").stdout
    assert service.admin.stream_study("study", captures(1)).curve.summary.worst_grade_name == "1 or lower"
    assert service.admin.roll_back().grade_warning is None


def test_calibrating_says_how_many_of_the_grades_it_used(service, grades, model, drawn_data):
    service.run("answers", "import", "--grades", drawn_data)
    result = service.run("models", "calibrate", model.id)
    assert f"It used {service.platform.pool.size().validation} of the 120 grades" in result.stdout
    assert "validation patients" in result.stderr
