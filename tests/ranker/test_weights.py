import hashlib
import json

import pytest
import safetensors.torch
import timm
import torch

from endorank.errors import InvalidInput, NotFound
from endorank.ranker.card import Card
from endorank.ranker.model import Model
from endorank.ranker.weights import pretrained, unpack
from support.rankers import SMALL_DENSENET


def test_weights_come_from_a_named_folder(tmp_path):
    card = Card(network=SMALL_DENSENET)
    with pytest.raises(NotFound, match="densenet121"):
        pretrained(card, tmp_path)
    weights = timm.create_model("densenet121").state_dict()
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    assert torch.equal(
        pretrained(card, tmp_path).backbone.cnn.features.conv0.weight, weights["features.conv0.weight"]
    )
    with pytest.raises(InvalidInput, match="does not hold the weights"):
        pretrained(Card(), tmp_path)


def test_a_damaged_or_later_model_is_refused(model, tmp_path):
    with pytest.raises(NotFound, match="not a model folder"):
        Model.read(tmp_path)
    with pytest.raises(InvalidInput, match="damaged"):
        Model(model.encoded_card, model.weights[:-1])
    with pytest.raises(InvalidInput, match="format version 3"):
        Model(json.dumps(json.loads(model.encoded_card) | {"format_version": 3}).encode(), model.weights)
    torch.save({"a": 1}, pickled := tmp_path / "pickled")
    card = model.card.changed(weights_sha256=hashlib.sha256(pickled.read_bytes()).hexdigest())
    with pytest.raises(InvalidInput, match="do not fit"):
        unpack(Model(card.encode(), pickled.read_bytes()))
