"""The gate, from a data set's column and raters' refusals to a study's rows."""

import cv2
import numpy as np
import pytest
import torch

from endorank.campaign.plan import Plan
from endorank.client import Capture
from endorank.datasets.dataset import load_dataset
from endorank.experiments import synthetic
from endorank.fitting.assessment import assess
from endorank.fitting.jobs import job_for
from endorank.fitting.pairs import pairs_from_grades
from endorank.frames.cleaning import clean, clean_pixels, squared
from endorank.labelling.messages import Answer, Kind
from endorank.platform import Platform
from endorank.ranker.card import UNFAMILIAR, Card, GateCard
from endorank.ranker.weights import pretrained, unpack
from endorank.registry import lineage
from endorank.scoring.loaded import LoadedModel
from endorank.settings import Settings
from endorank.studies.messages import NoGrade
from endorank.training import gate
from endorank.training.corruptions import CORRUPTIONS
from endorank.training.jobs import Job
from endorank.training.pairs import LabelledPair
from support.pictures import TINY, captures, picture
from support.raters import answer_all, fill_pool, keys_of, trained
from support.service import Service

GATED = TINY.changed(gate_views=400, side=84)
REASON = "<b>forceps</b> in view"


def with_instrument(seed):
    pixels = synthetic.mucosa(seed % 4, seed).copy()
    side = len(pixels)
    cv2.line(pixels, (side * 4 // 5, side * 4 // 5), (side // 2, side // 3), (225, 225, 235), side // 6)
    return pixels


def in_blue_light(seed):
    return np.ascontiguousarray(synthetic.mucosa(seed % 4, seed)[..., ::-1])


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    """A model whose data set has frames with an instrument, and none in blue light."""
    folder = tmp_path_factory.mktemp("gated")
    header, *rows = synthetic.write_dataset(folder, patients=40).read_text().splitlines()
    assert header == "path,grade,patient_id,split"
    for seed in range(24):
        (folder / f"tool-{seed}.jpg").write_bytes(synthetic.jpeg(with_instrument(seed)))
        rows.append(f"tool-{seed}.jpg,,tool-{seed},train,{REASON}")
    (folder / "all.csv").write_text("\n".join([f"{header},unusable", *rows]))

    platform = Platform.in_process(Settings(home=folder / "home"))
    dataset = load_dataset(folder / "all.csv", platform.settings)
    job = job_for(dataset, pairs_from_grades(dataset, 100, seed=0), GATED, seed=0)
    return assess(platform, platform.campaign.train(platform.campaign.jobs.submit(job)), dataset).model


@pytest.fixture(scope="module")
def verdicts(gated):
    scorer = LoadedModel(unpack(gated))
    return lambda pictures: scorer(clean_pixels(pixels).pixels for pixels in pictures).unusable


def test_a_labelled_reason_is_given_in_the_users_words(gated, verdicts):
    assert gated.card.gate.reasons == (REASON, "smear", "water")
    assert np.mean(verdicts(map(with_instrument, range(900, 920))) == REASON) >= 0.75


@pytest.mark.parametrize("severity", range(4))
def test_usable_frames_of_every_grade_pass(verdicts, severity):
    assert np.mean(verdicts(synthetic.mucosa(severity, seed) for seed in range(900, 920)) == "") >= 0.9


@pytest.mark.parametrize("reason", CORRUPTIONS)
def test_spoilt_frames_are_withheld_with_no_labels(gated, reason):
    rng = np.random.default_rng(0)
    frames = [squared(clean(picture(seed, seed % 4)).pixels, 84) for seed in range(900, 920)]
    found = LoadedModel(unpack(gated))(CORRUPTIONS[reason](frame, rng) for frame in frames).unusable
    withheld = found[found != ""]
    assert len(withheld) >= 5  # a drawing has little detail to lose, least of all for so small a network
    assert np.mean(withheld == reason) > 0.5


def test_what_no_corruption_resembles_is_withheld_by_its_distance(gated):
    ranker = unpack(gated)
    ranker.gate.max_doubt.fill_(1)
    squares = np.indices((84, 84)).sum(axis=0) // 6 % 2
    stripes = np.where(squares[..., None], np.uint8([220, 110, 100]), np.uint8([90, 30, 30]))
    assert list(LoadedModel(ranker)([stripes, clean(picture(900)).pixels]).unusable) == [UNFAMILIAR, ""]


def test_the_gate_changes_no_score(gated):
    frames = [clean(picture(seed)).pixels for seed in range(4)]
    ranker = unpack(gated)
    with_gate = LoadedModel(ranker)(frames)
    ranker.set_gate(None)
    assert np.array_equal(LoadedModel(ranker)(frames).passes, with_gate.passes)


def test_a_study_leaves_withheld_frames_out_and_gets_no_grade_from_a_model_that_does_not_fit(settings, gated):
    with Service(settings, gated) as service:
        tool = Capture(index=8, image=synthetic.jpeg(with_instrument(900)))
        service.admin.stream_study("mixed", [*captures(8), tool])
        curve = service.admin.study("mixed").curve
        assert (curve.frames[8].unusable, curve.frames[8].assessable) == (REASON, False)
        assert curve.summary.worst_grade is not None

        blue = [Capture(index=at, image=synthetic.jpeg(in_blue_light(at))) for at in range(12)]
        summary = service.admin.stream_study("blue", blue).curve.summary
        assert (summary.worst_grade, summary.no_grade) == (None, NoGrade.MODEL_DOES_NOT_FIT)


def test_a_campaigns_gate_learns_from_training_frames_that_raters_cannot_judge(service, drawn_data):
    grades = fill_pool(service.admin, drawn_data)
    service.admin.start_campaign(Plan(r=60, s=5, k=1, recipe=GATED, test_pairs=0, validation_grades=1))
    refused = set()
    for reason in ["Bubbles", "bubbles "] * 3 + [None]:
        (question,) = service.admin.lease(Kind.PAIR, 1).questions
        service.admin.answer(question.id, Answer(verdict="cannot_judge", side="right", reason=reason))
        refused.add(keys_of(question)[1])
    (held_out,) = service.admin.lease(Kind.GRADE, 1).questions
    service.admin.answer(held_out.id, Answer(verdict="cannot_judge", side="left"))
    answer_all(service.admin, grades)

    assert service.platform.campaign.answers.unjudged().keys() == refused
    model_id = trained(service.admin).model.model_id
    assert service.platform.models.card(model_id).gate.reasons == ("bubbles", "smear", "unusable", "water")
    with service.platform.database.read() as sql:
        assert refused <= lineage.seen_by(sql, model_id)  # so that deleting their patient flags the model

    answer_all(service.admin, grades)
    warm_id = trained(service.admin).model.model_id
    gates = [unpack(service.platform.models.get(one)).gate for one in (model_id, warm_id)]
    assert not torch.equal(gates[0].centre, gates[1].centre)


def test_too_few_frames_and_plain_images_get_no_gate():
    ranker = pretrained(Card(network=TINY.network))
    assert gate.fit_gate(ranker, map(str, range(29)), {}, pixels=None, max_views=400, seed=0) is None
    for plain in (False, True):
        job = Job(pairs=[LabelledPair("a", "b", 1)], recipe=GATED, seed=0, plain_images=plain)
        assert job.wants_gate != plain


def test_the_work_is_bounded_however_many_frames_and_reasons():
    usable = [f"good-{at}" for at in range(50_000)]
    unusable = gate._with_common_reasons({f"bad-{at}": f"reason {at % 500}" for at in range(50_000)})
    assert len(set(unusable.values())) == gate.MAX_REASONS + 1
    assert len(gate._examples(usable, unusable, max_views=2000)) == 2000 + 3 * 200 + 13 * 250


def test_the_distance_is_mahalanobiss_and_its_directions_hold_no_single_frame():
    torch.manual_seed(0)
    descriptions = torch.randn(80, 300) * torch.linspace(0.5, 3, 300) + torch.randn(80, 1)
    fitted = gate._fitted(GateCard(reasons=()), descriptions, torch.zeros(80, dtype=torch.long))
    standardised = fitted.standardised(descriptions)
    directions = fitted.components
    covariance = (directions * (fitted.variances - fitted.other_variance)) @ directions.T
    covariance += fitted.other_variance * torch.eye(300)
    expected = (standardised @ covariance.inverse() * standardised).sum(dim=1)
    torch.testing.assert_close(fitted.distance(descriptions), expected, rtol=1e-3, atol=0)
    kept = (standardised @ directions).square().sum(dim=1) / standardised.square().sum(dim=1)
    assert kept.max() < 0.9
