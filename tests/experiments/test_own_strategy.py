import csv
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from endorank.campaign.plan import Plan
from endorank.errors import InvalidInput
from endorank.experiments.own_strategy import strategy_named
from endorank.experiments.sweep import Grid
from endorank.selection import Beliefs, Offer
from endorank.selection.settings import Selection, Strategy
from endorank.v1 import campaign_pb2
from endorank.wire import decode
from support.commands import run_here
from support.pictures import TINY_OPTIONS

MODULE = """
import itertools

def mildest(offer, beliefs, count, rng):
    rows = sorted(offer.offered, key=lambda row: beliefs.score[row])
    return [(low, high) for place, high in enumerate(rows) for low in rows[:place]]

def untidy(offer, beliefs, count, rng):
    return [(1, 0), (2, 2), (2, 3), (3, 2), (0, 4), (1, 4)]

def few(offer, beliefs, count, rng): return [(2, 3)]
def none(offer, beliefs, count, rng): return []
def floats(offer, beliefs, count, rng): return [(2.0, 3.0)]
def flat(offer, beliefs, count, rng): return [2, 3]
def outside(offer, beliefs, count, rng): return [(2, -1)]
def broken(offer, beliefs, count, rng): return 1 / 0
def short(offer): pass
"""


@pytest.fixture(autouse=True)
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (file := tmp_path / "mine.py").write_text(MODULE)
    yield file
    sys.modules.pop("mine", None)


def two_pairs_by(name):
    fingerprints = np.random.default_rng(0).integers(2**64, size=(5, 4), dtype=np.uint64)
    offer = Offer(fingerprints, np.arange(5), asked=np.array([[0, 1]]))
    beliefs = Beliefs(np.zeros(5), np.zeros(5), np.zeros((5, 2)), offer.asked)
    return strategy_named(name)(Selection(), offer, beliefs, 2, [0]).tolist()


def test_simulate_asks_what_the_function_chooses(drawn_data, tmp_path):
    plan = ["--r=25", "--s=10", "--K=1", "--set=warm_epochs=1"]
    run_here("simulate", drawn_data, "--strategy=mine:mildest", *plan, "--out=run", *TINY_OPTIONS)
    first, second = csv.DictReader((tmp_path / "run" / "rounds.csv").read_text().splitlines())
    assert (second["strategy"], second["comparisons"]) == ("mine:mildest", "34")
    assert int(first["chosen grade 3"]) > 0 == int(second["chosen grade 3"])


def test_pairs_that_may_not_be_asked_are_passed_over():
    assert two_pairs_by("mine:untidy") == [[2, 3], [0, 4]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mine:few", "gave 1 pairs that may be asked, and the round needs 2"),
        ("mine:none", "gave 0 pairs"),
        ("mine:floats", "not float64"),
        ("mine:flat", "must return row numbers"),
        ("mine:outside", "not in offer.offered"),
        ("mine:broken", r"mine.py., line \d+, in broken"),
        ("mine:short", "must be a function of"),
        ("mine:absent", "has no attribute"),
        ("mine.py:few", "leave out .py"),
        ("absent:few", "No module named"),
        ("tarce", "not one of random, uncertainty"),
    ],
)
def test_a_mistake_is_named(name, cause):
    with pytest.raises(InvalidInput, match=cause):
        two_pairs_by(name)


def test_an_edited_strategy_resumes_only_round_0(module):
    def names():
        grid = Grid(strategy="Uncertainty, mine:few").with_changes({"epochs": "1"})
        dataset = type("Dataset", (), {"digest": "0"})
        built_in, own, *_ = grid.trials({None: dataset})
        assert built_in.strategy is Strategy.UNCERTAINTY
        return {trial._name(0) for trial in (built_in, own)}, {trial._name(1) for trial in (built_in, own)}

    first, later = names()
    module.write_text(MODULE + "# edited")
    first_again, later_again = names()
    assert (len(first | first_again), len(later | later_again)) == (1, 3)


def test_a_services_plan_cannot_name_code():
    sys.path.insert(0, ".")
    with pytest.raises(ValidationError):
        Plan().changed(strategy="mine:few")
    request = campaign_pb2.StartCampaignRequest()
    with pytest.raises((ValueError, InvalidInput)):
        request.plan.selection.strategy = "mine:few"
        decode(Plan, request.plan)
    assert "mine" not in sys.modules
