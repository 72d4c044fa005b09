from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from endorank import errors
from endorank.campaign.plan import Plan
from endorank.datasets.entry import Split
from endorank.labelling import queue
from endorank.labelling.answer_tables import answers_csv, read_answers
from endorank.labelling.messages import Answer, AnswerRecord, Cost, Kind, PoolImage, Verdict
from endorank.settings import Settings
from endorank.store import schema
from support.pictures import TINY, picture
from support.raters import answer_all, fill_pool, keys_of
from support.servers import free_port
from support.service import Service

PLAN = Plan(r=24, s=5, unit="pairs", recipe=TINY, test_pairs=6, validation_grades=4, repeat_share=0)
LEFT, RIGHT = Answer(verdict=Verdict.LEFT_WORSE), Answer(verdict=Verdict.RIGHT_WORSE)


@pytest.fixture
def grades(any_service, drawn_data):
    grades = fill_pool(any_service.admin, drawn_data)
    any_service.admin.start_campaign(PLAN)
    return grades


def test_raters_at_once_never_get_the_same_question(any_service, grades):
    raters = [any_service.client(f"rater-{number}", "rater") for number in range(3)]
    with ThreadPoolExecutor(3) as threads:
        answered = [id for ids in threads.map(lambda rater: answer_all(rater, grades), raters) for id in ids]
    assert len(answered) == len(set(answered)) == 34
    cost = any_service.admin.campaign().cost
    assert cost == Cost(answers=34, training_pairs=24, test_pairs=6, grades=4, seconds=72)
    trained_on = {key for pair in any_service.platform.answers.training_pairs() for key in pair[:2]}
    assert trained_on <= set(any_service.platform.pool.members(Split.TRAINING).keys)


def test_an_answer_counts_once_and_an_undo_is_a_new_record(any_service, grades):
    rater = any_service.client("rater", "rater")
    (question,) = rater.lease().questions
    rater.answer(question.id, LEFT)
    rater.answer(question.id, LEFT)
    with pytest.raises(errors.Conflict, match="undo"):
        rater.answer(question.id, RIGHT)
    rater.undo(question.id)
    rater.undo(question.id)
    assert any_service.admin.export_answers() == []
    assert rater.lease().questions == [question]
    rater.answer(question.id, RIGHT)

    (record,) = any_service.admin.export_answers()
    assert ([record.left, record.right], record.answer, record.rater, record.round) == (
        keys_of(question),
        RIGHT,
        "rater",
        0,
    )
    with any_service.platform.database.read() as sql:
        assert sql.scalars(sa.select(schema.answers.c.verdict).order_by("id")).all() == [
            "left_worse",
            None,
            "right_worse",
        ]
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), any_service.platform.database.write() as sql:
        sql.execute(schema.answers.update().values(verdict="same"))


def test_a_lease_runs_out_but_a_late_answer_is_kept(any_service, grades, monkeypatch):
    slow, quick = any_service.client("slow", "rater"), any_service.client("quick", "rater")
    monkeypatch.setattr(queue, "LEASE", timedelta(seconds=-1))
    (question,) = slow.lease().questions
    assert quick.lease().questions == [question]
    quick.answer(question.id, LEFT)
    slow.answer(question.id, RIGHT)
    assert str(any_service.admin.campaign().agreement.between_raters) == "0% of 1"
    answers = any_service.platform.answers
    assert [pair.label for pair in answers.training_pairs() + answers.test_pairs()] == [0.5]


def test_a_frame_that_cannot_be_judged_is_not_offered_again(any_service, grades):
    rater = any_service.client("rater", "rater")
    (question,) = rater.lease().questions
    rater.answer(question.id, Answer(verdict=Verdict.CANNOT_JUDGE, side="right", reason="stool"))
    answer_all(rater, grades)
    refused = keys_of(question)[1]
    assert [refused in (r.left, r.right) for r in any_service.admin.export_answers()].count(True) == 1
    assert not any(refused in pair for pair in any_service.platform.answers.training_pairs())

    rater.undo(question.id)
    assert rater.lease().questions == [question]


def test_repeats_measure_agreement_without_adding_pairs(service, drawn_data):
    grades = fill_pool(service.admin, drawn_data)
    service.admin.start_campaign(PLAN.changed(repeat_share=1))
    answer_all(service.client("first", "rater"), grades)
    answer_all(service.client("second", "rater"), grades)
    standing = service.admin.campaign()
    between, alone = standing.agreement.between_raters, standing.agreement.with_self
    assert between.count == between.total > 0 < alone.count == alone.total
    assert between.total + alone.total == standing.cost.training_pairs == 24


def test_an_answer_must_fit_its_question(service, drawn_data):
    fill_pool(service.admin, drawn_data)
    service.admin.start_campaign(PLAN)
    (pair,), (single,) = (service.admin.lease(kind).questions for kind in Kind)
    with pytest.raises(errors.InvalidInput, match="a pair takes"):
        service.admin.answer(pair.id, Answer(verdict=Verdict.GRADED, grade="1"))
    with pytest.raises(errors.InvalidInput, match="0 to 3"):
        service.admin.answer(single.id, Answer(verdict=Verdict.GRADED, grade="3-4"))
    with pytest.raises(errors.NotFound):
        service.admin.answer(pair.id + 1, LEFT)


def test_answers_move_to_another_service_by_csv(any_service, grades, drawn_data, tmp_path):
    rater = any_service.client("=HYPERLINK(1)", "rater")
    (between,) = rater.lease(Kind.GRADE).questions
    rater.answer(between.id, Answer(verdict=Verdict.GRADED, grade="1-2"))
    answer_all(rater, grades)

    with Service(Settings(home=tmp_path / "other", port=free_port())) as other:
        for kind in Kind:
            records, file = any_service.admin.export_answers(kind), tmp_path / f"{kind}.csv"
            file.write_text(answers_csv(records, kind))
            assert ",=" not in file.read_text()
            read = read_answers(file, kind, key_of=None)
            if kind is Kind.PAIR:
                with pytest.raises(errors.InvalidInput, match="import the frames first"):
                    other.admin.import_answers(read)
                fill_pool(other.admin, drawn_data)
            assert [other.admin.import_answers(read).added for _ in range(2)] == [len(records), 0]
            again = any_service.admin.import_answers([*read, read[0].changed(left="0" * 64)])
            assert (again.added, again.not_in_pool) == (0, 1)
            assert other.admin.export_answers(kind) == [record.changed(round=None) for record in records]
        assert other.platform.answers.training_pairs() == any_service.platform.answers.training_pairs()


def test_earlier_answers_about_a_withdrawn_frame_stop_counting(service, drawn_data):
    grades = fill_pool(service.admin, drawn_data)
    service.admin.start_campaign(PLAN)
    answer_all(service.admin, grades)
    answers = service.platform.answers

    def counted():
        pairs = answers.training_pairs() + answers.test_pairs()
        return {key for pair in pairs for key in pair[:2]} | {key for key, _ in answers.validation_grades()}

    before = counted()
    unfit = {
        answers.training_pairs()[0].left,
        answers.test_pairs()[0].left,
        answers.validation_grades()[0][0],
    }
    refusal = Answer(verdict=Verdict.CANNOT_JUDGE, side="left")
    service.admin.import_answers([AnswerRecord(left=key, answer=refusal, rater="rater") for key in unfit])
    assert unfit <= before and not unfit & counted()


def test_no_frame_is_in_two_questions_that_raters_hold(service):
    images = [PoolImage(image=picture(at), patient_id="p", split="training") for at in range(14)]
    list(service.admin.import_frames(images))
    service.admin.start_campaign(PLAN.changed(r=80))
    leases = [service.client(name, "rater").lease(count=3) for name in ("first", "second")]
    shown = [key for lease in leases for question in lease.questions for key in keys_of(question)]
    assert len(shown) == len(set(shown)) == 12


def test_raters_go_on_while_an_import_stores_its_frames(any_service, grades, monkeypatch):
    frames, answered = any_service.platform.frames, []
    store = frames.put_all

    def store_after_an_answer(some):
        (question,) = any_service.admin.lease().questions
        any_service.admin.answer(question.id, LEFT)
        answered.append(question)
        store(some)

    monkeypatch.setattr(frames, "put_all", store_after_an_answer)
    (result,) = any_service.admin.import_frames([PoolImage(image=picture(900), patient_id="new")])
    assert (result.outcome, len(answered)) == ("added", 1)
