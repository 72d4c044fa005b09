import csv
import subprocess

import numpy as np
import psutil
import pytest

from endorank.campaign.plan import Plan
from endorank.datasets.dataset import load_dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.experiments.simulation import SimulatedRater
from endorank.experiments.statistics import HeldOut, auroc, estimate
from endorank.experiments.sweep import read_grid_file
from endorank.experiments.trial import Trial
from endorank.ranker.model import Model
from endorank.settings import Settings
from endorank.store.objects import open_objects
from support.pictures import TINY, TINY_CHANGES, TINY_OPTIONS
from support.servers import eventually
from support.service import ENDORANK, endorank, environment, kill_all


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def test_simulate_writes_each_round_and_the_last_model(drawn_data, tmp_path):
    plan = ["--strategy=trace", "--r=25", "--s=12.5", "--K=2", "--set=first_strategy=random"]
    endorank("simulate", drawn_data, *plan, "--out", tmp_path, *TINY_OPTIONS)
    rounds = rows_of((tmp_path / "rounds.csv").read_text())
    assert [int(row["comparisons"]) for row in rounds] == [24, 36, 48]
    assert float(rounds[-1]["overall"]) > 0.85
    assert sum(int(rounds[0][f"chosen grade {grade}"]) for grade in range(4)) == 24
    assert all(rounds[-1][name] for name in ("neighbouring", "spearman", "kappa", "accuracy 0 v 3"))
    assert Model.read(tmp_path / "model").card.provenance["pairs"] == 48


def test_no_model_is_trained_twice(drawn_data, tmp_path):
    settings, plan = Settings(objects_folder=tmp_path / "work"), Plan(r=20, s=10, k=1, recipe=TINY)
    dataset, objects = load_dataset(drawn_data, settings), open_objects(settings)

    def models_after(**changes):
        list(Trial(dataset, None, plan.changed(**changes), noise=0.3).run(settings))
        return {file: file.stat().st_mtime_ns for file in tmp_path.glob("work/v1/jobs/*/model")}

    first, longer, other = models_after(), models_after(k=2), models_after(strategy="random")
    assert [len(first), len(longer), len(other)] == [2, 3, 4]
    assert first.items() <= other.items()
    assert Trial(dataset, None, plan.changed(strategy="fisher", s=5), 0.3).rounds_done(objects) == 1


def test_a_killed_sweep_resumes_from_minio_and_reports(drawn_data, minio, tmp_path):
    bucket = minio.new_bucket()
    (config := tmp_path / "sweep.yaml").write_text(
        f"r: 20\nK: [1, 2]\nstrategy: random,trace\nset: {TINY_CHANGES}\nout: s3://{bucket['s3_bucket']}"
    )
    arguments = ["sweep", drawn_data, "--config", config, "--s=10", "--seeds=1"]
    objects, server = open_objects(Settings(**bucket)), bucket | {"s3_bucket": "service"}

    first = psutil.Popen([ENDORANK, *arguments], env=environment(**server), stdout=subprocess.PIPE, text=True)
    try:
        eventually(lambda: list(objects.names("v1/trials/")), 240)
    finally:
        kill_all(first)
    assert "To do: 5 models" in first.stdout.read()
    assert "To do: 4 models" in endorank(*arguments, **server).stdout

    results = rows_of(objects.get("results.csv").decode())
    assert [(row["strategy"], row["comparisons"]) for row in results] == [
        (s, n) for s in ("random", "trace") for n in ("19", "29", "38")
    ]
    report = objects.get("report.html").decode()
    assert (report.count("data:image/png"), report.count("<tr><td>trace")) == (4, 3)
    assert "The cheapest way" in report


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("r: [10, 50]\ns: 10\nK: 6", "r + sK is 110%"),
        ("stratgy: trace", "stratgy: there is no such setting"),
        ("set: {epoch: 1}", "epoch:"),
        ("set: {r: 10}", "r is what the sweep varies"),
        ("r: [", "not valid YAML"),
        ("", "is empty"),
        ("set: {first_strategy: trace}", "round 0 has no model"),
    ],
)
def test_a_wrong_sweep_is_refused_before_any_work(drawn_data, tmp_path, text, cause):
    (config := tmp_path / "sweep.yaml").write_text(text)
    assert (
        cause in endorank("sweep", drawn_data, "--config", config, "--out", tmp_path / "out", status=1).stderr
    )
    assert not (tmp_path / "out").exists()


def test_a_noisy_rater_errs_but_gives_a_pair_one_answer():
    rater = SimulatedRater({str(number): number % 2 for number in range(400)}, noise=0.7, seed=0)
    pairs = [(str(number + 1), str(number)) for number in range(0, 400, 2)]
    verdicts = [rater.compare(*pair).verdict for pair in pairs]
    assert 0.68 < verdicts.count("left_worse") / 200 < 0.86  # the normal distribution gives 0.78
    assert [v == "left_worse" for v in verdicts] == [
        rater.compare(b, a).verdict == "right_worse" for a, b in pairs
    ]


def test_the_statistics(drawn_data, settings):
    assert auroc(
        np.array([1, 2, 3, 4]), np.array([0, 1, 0, 1], bool), np.array([[1, 1, 1, 1], [1, 2, 1, 0]])
    ).tolist() == [0.75, 0.5]
    held_out = HeldOut(dataset := load_dataset(drawn_data, settings))
    rng = np.random.default_rng(0)
    assert estimate([held_out.accuracies(held_out.levels)[0]]) == (1, 1, 1)
    value, low, high = estimate([held_out.accuracies(held_out.levels + rng.normal(0, 2, 24))[0]])
    assert low < value < high < 1
    assert held_out.disjoint_outcomes(held_out.levels).all()
    assert 8 <= len(held_out.disjoint_outcomes(held_out.levels)) <= len(dataset.samples[Split.TEST]) // 2


def test_a_sweeps_file_is_as_strict(tmp_path):
    for text in ("r: 10\nr: 20", "set: {epochs: 1, epochs: 2}", "K: 1\nk: 2"):
        (tmp_path / "sweep.yaml").write_text(text)
        with pytest.raises(InvalidInput, match="twice"):
            read_grid_file(tmp_path / "sweep.yaml")
