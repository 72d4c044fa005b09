import hashlib
from types import SimpleNamespace

import numpy as np
import pytest

from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Split
from endorank.fitting.assessment import assess
from endorank.ranker.card import Card, GateCard
from endorank.ranker.model import Model
from endorank.scoring.scores import Scores
from support.folders import with_files

# Each file's grade, reason and split, and what the gate says of it.
ROWS = {
    "a.jpg": ("0,,train", ""),
    "ulcerative-colitis-grade-3/b.jpg": ("3,,train", ""),
    "c.jpg": ("0,,test", ""),
    "d.jpg": ("0,,test", "unfamiliar"),
    "e.jpg": ("3,,test", ""),
    "f.jpg": (",dye,test", "dye"),
    "g.jpg": (",dye,test", "unfamiliar"),
    "h.jpg": (",dye,test", ""),
    "i.jpg": (",smoke,val", ""),
}


@pytest.fixture
def assessed(tmp_path, settings):
    """Assesses a model with the given gate, whose verdicts are those of ROWS."""
    folder = with_files(tmp_path / "secret-folder", *ROWS)
    rows = [f"{name},{cells},secret-patient-{name}" for name, (cells, _) in ROWS.items()]
    (folder / "labels.csv").write_text("\n".join(["path,grade,unusable,split,patient_id", *rows]))
    dataset = load_dataset(folder / "labels.csv", settings)
    verdicts = {dataset.keys[folder / name]: verdict for name, (_, verdict) in ROWS.items()}

    def cached(model_id, keys):
        zeros = np.zeros((len(keys), 2), np.float32)
        return Scores(zeros, zeros, np.array([verdicts[key] for key in keys]))

    def with_gate(gate):
        model = Model(Card(weights_sha256=hashlib.sha256(b"").hexdigest(), gate=gate).encode(), b"")
        platform = SimpleNamespace(models={model.id: model}, scores=SimpleNamespace(cached=cached))
        return assess(platform, model.id, dataset)

    return with_gate


def test_the_gate_is_measured_for_each_reason_and_grade(assessed):
    figures = assessed(GateCard(reasons=("dye",))).gate_metrics
    shares = {
        split: {label: count.share for label, count in (one.by_reason | one.by_grade).items()}
        for split, one in figures.items()
    }
    assert shares == {Split.VALIDATION: {"smoke": 0}, Split.TEST: {"dye": 2 / 3, "0": 0.5, "3": 0}}
    assert assessed(None).gate_metrics == {}


def test_the_card_has_the_data_and_the_figures_but_no_patient_or_path(assessed, tmp_path):
    assessed(GateCard(reasons=("dye",))).model.write(tmp_path / "model")
    text = (tmp_path / "model" / "README.md").read_text("utf-8")
    for fact in (
        "| grade 0 | 1 | 0 | 2 |",
        "| unusable: dye | 0 | 0 | 3 |",
        "| HyperKvasir | Borgli",
        "| test | 3 | 0.500 |",
        "| unusable: dye |  | 66.7% of 3 |",
        "| grade 0, wrongly |  | 50.0% of 2 |",
        "Grade 0 is a stand-in",
    ):
        assert fact in text
    for absent in ("secret", "no patient id", "No test", "no gate"):
        assert absent not in text
    assert "secret" not in (tmp_path / "model" / "model.json").read_text()
