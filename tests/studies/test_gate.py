"""Rows that a model's gate withholds."""

from dataclasses import replace

import numpy as np
import pytest

from endorank import telemetry
from endorank.client import Capture
from endorank.experiments import synthetic
from endorank.scoring.loaded import LoadedModel
from support.pictures import captures

REASON = "=dye <b>$\\blue$</b>"


@pytest.fixture
def gate(monkeypatch):
    """Sets the reason for which every model withholds every frame."""
    score = LoadedModel.__call__

    def withhold(reason):
        def gated(model, frames):
            scores = score(model, frames)
            return replace(scores, unusable=np.full(len(scores), reason))

        monkeypatch.setattr(LoadedModel, "__call__", gated)

    return withhold


def verdicts(frames):
    return [(frame.assessable, frame.flaw, frame.unusable) for frame in frames]


def test_the_reason_is_stored_after_a_flaw_and_is_no_label_in_the_metrics(any_service, gate, monkeypatch):
    outcomes, streamed = set(), []
    monkeypatch.setattr(telemetry, "sinks", [lambda name, value, labels: outcomes.add(labels.get("outcome"))])
    gate(REASON)
    red_out = Capture(index=1, image=synthetic.jpeg(synthetic.red_out(0)))
    any_service.admin.stream_study("study", [*captures(1), red_out], on_frame=streamed.append)
    stored = any_service.admin.study("study").curve.frames
    assert verdicts(streamed) == verdicts(stored) == [(False, None, REASON), (False, "red_out", None)]
    assert [frame.grade for frame in stored] == [None, None]
    assert {"unusable", "red_out"} <= outcomes and not {REASON, "assessable"} & outcomes


@pytest.mark.parametrize("first, second", [("", REASON), (REASON, "")])
def test_scoring_again_asks_the_gate_again(service, gate, first, second):
    gate(first)
    service.admin.stream_study("study", captures(1))
    gate(second)
    assert verdicts(service.admin.rescore("study").curve.frames) == [(not second, None, second or None)]
    assert verdicts(service.admin.study("study").curve.frames) == [(not first, None, first or None)]
