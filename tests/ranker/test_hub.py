from pathlib import Path

import pytest
from huggingface_hub import constants

import endorank
from endorank.errors import InvalidInput, NotFound
from endorank.ranker.hub import read_model
from support.commands import run_here
from support.hub import hub_with


@pytest.fixture
def asked(model, tmp_path, monkeypatch):
    """The paths that a hub is asked for, which has the model as site/colitis."""
    files = {
        "/site/colitis/resolve/main/model.json": model.encoded_card,
        "/site/colitis/resolve/main/model.safetensors": model.weights,
        "/site/colitis/resolve/v1/model.json": model.amended(calibration=None).encoded_card,
        "/site/colitis/resolve/v1/model.safetensors": model.weights,
        "/site/damaged/resolve/main/model.json": model.encoded_card,
        "/site/damaged/resolve/main/model.safetensors": model.weights[:-1],
    }
    with hub_with(files) as (address, asked):
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield asked


def test_a_named_model_is_fetched_and_then_works_offline(asked, model, monkeypatch):
    assert endorank.load("hf://site/colitis").id == model.id
    assert run_here("models", "add", "hf://site/colitis").stdout.strip() == model.id
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    asked.clear()
    assert read_model(Path("hf://site/colitis")).id == model.id
    assert not asked


def test_a_revision_can_be_named(asked):
    assert read_model("hf://site/colitis@v1").card.calibration is None


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("hf://site/absent", NotFound, "cannot download model.json from hf://site/absent"),
        ("hf://site/damaged", InvalidInput, "model.safetensors is damaged"),
    ],
)
def test_a_repository_with_no_sound_model_is_refused(asked, name, error, cause):
    with pytest.raises(error, match=cause):
        read_model(name)


@pytest.mark.parametrize(
    "name", ["site/colitis", "hf://colitis", "hf://site/colitis/model.json", "hf://../colitis"]
)
def test_nothing_is_fetched_for_any_other_name(asked, name):
    with pytest.raises((NotFound, InvalidInput), match="hf://OWNER/NAME"):
        read_model(name)
    assert not asked
