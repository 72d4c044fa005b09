import hashlib

import pytest

from endorank.ranker.calibration import Calibration
from endorank.ranker.card import Card, GateCard
from endorank.ranker.model import Model

WEIGHTS = b"weights"
MAYO_1_TO_3 = Calibration(levels=(1, 2, 3), cuts=(-0.5, 1.25), slope=2)


def model_with(**fields):
    return Model(Card(weights_sha256=hashlib.sha256(WEIGHTS).hexdigest(), **fields).encode(), WEIGHTS)


def text_of(model, folder):
    model.write(folder)
    return (folder / "README.md").read_text("utf-8")


def test_a_model_that_records_no_data_gets_a_card_with_its_limits(tmp_path):
    model = model_with(calibration=MAYO_1_TO_3, provenance={"pairs": 1200, "seed": 0})
    text = text_of(model, tmp_path)
    for fact in (
        model.id,
        "1,200 comparisons",
        "| 3 | 1.250 |",
        "| 1 or lower |  |",
        "no frame of grade 0",
        "No test",
        "no gate",
    ):
        assert fact in text
    assert Model.read(tmp_path) == model


def test_a_record_that_cannot_be_understood_costs_only_its_own_part(tmp_path):
    text = text_of(model_with(provenance={"pairs": 7, "metrics": "good", "data": {"splits": 1}}), tmp_path)
    for fact in ("7 comparisons", "No accuracy is recorded", "not calibrated"):
        assert fact in text


def test_a_reason_stays_text(tmp_path):
    reason = "<b>*a*|[b](c)\n# d"
    counts = {"by_grade": {}, "ungraded": 0, "by_reason": {reason: 3}}
    data = {"public_sets": [], "splits": {"test": counts}, "without_patient": 0}
    text = text_of(model_with(gate=GateCard(reasons=(reason,)), provenance={"data": data}), tmp_path)
    literal = r"\<b\>\*a\*\|\[b\](c) \# d"
    assert f"| unusable: {literal} | 3 |" in text
    assert f"reasons: {literal}, unfamiliar." in text


def test_the_card_is_replaced_with_its_model(tmp_path):
    model_with().write(tmp_path)
    successor = model_with(mask_seed=1)
    assert successor.id in text_of(successor, tmp_path)


@pytest.mark.parametrize(
    "edit", [lambda _: "Notes", lambda text: text + "Notes", lambda text: "Notes" + text]
)
def test_a_readme_that_someone_wrote_or_edited_is_left_alone(tmp_path, edit):
    own = edit(text_of(model_with(), tmp_path))
    (tmp_path / "README.md").write_text(own, "utf-8")
    successor = model_with(mask_seed=1)
    assert text_of(successor, tmp_path) == own
    assert successor.id in (tmp_path / "model-card.md").read_text("utf-8")
