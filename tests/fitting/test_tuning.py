from contextlib import nullcontext

import numpy as np
import pytest

import endorank
from endorank.datasets.hyperkvasir import HYPERKVASIR
from endorank.errors import InvalidInput
from endorank.fitting.tuning import forgotten_reasons, tuning_recipe
from endorank.ranker.card import Card, GateCard
from endorank.ranker.model import Model
from endorank.training.recipe import Preset
from endorank.training.worker import run_job
from support.commands import run_here
from support.pictures import TINY


def test_training_goes_on_from_a_model_and_keeps_its_credit_but_not_its_calibration(
    model, drawn_data, tmp_path, monkeypatch
):
    monkeypatch.setattr("endorank.cluster.start.ray_cluster", nullcontext)  # Ray is slow to start
    monkeypatch.setattr("endorank.training.launcher.launch", run_job)
    credit = {"start_public_sets": [HYPERKVASIR.model_dump()]}
    (start := model.amended(provenance=model.card.provenance | credit)).write(tmp_path / "start")
    images = [drawn_data.parent / f"{number}.jpg" for number in range(12)]
    header, *rows = drawn_data.read_text().splitlines()
    (few := tmp_path / "few.csv").write_text(
        "\n".join([header, *(f"{drawn_data.parent}/{row}" for row in rows[:12])])
    )

    gentle = ["--set=epochs=1", "--set=head_learning_rate=1e-4"]
    run_here("train", few, "--from", tmp_path / "start", "--out", tmp_path / "tuned", *gentle)

    tuned = Model.read(tmp_path / "tuned")
    assert tuned.weights != start.weights
    assert (tuned.card.calibration, tuned.card.provenance["start_model_id"]) == (None, start.id)
    assert "Borgli" in (tmp_path / "tuned" / "README.md").read_text("utf-8")
    before, after = (endorank.load(tmp_path / name).score(images).score for name in ("start", "tuned"))
    assert np.corrcoef(before, after)[0, 1] > 0.99


def test_the_recipe_is_the_models_own_and_always_takes_steps(model):
    assert tuning_recipe(model.card, None, {}) == TINY
    assert tuning_recipe(model.card, None, {"epochs": "3"}).steps(16, warm=True) == 3
    paper = tuning_recipe(model.card, Preset.PAPER, {})
    assert (paper.network, paper.steps(16, warm=True)) == (TINY.network, 50)
    assert tuning_recipe(Card(), None, {}).epochs == Preset.FAST.recipe.epochs
    with pytest.raises(InvalidInput, match="side cannot be set"):
        tuning_recipe(model.card, None, {"side": "70"})


def test_reasons_that_the_new_gate_lacks_are_named():
    start, tuned = Card(gate=GateCard(reasons=("dye", "water"))), Card(gate=GateCard(reasons=("water",)))
    assert forgotten_reasons(tuned, start) == ["dye"]
    assert forgotten_reasons(Card(), tuned) == ["unfamiliar", "water"]
