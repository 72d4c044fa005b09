"""Between a ranker in memory and its weights as safetensors. Nothing here unpickles."""

import hashlib
from pathlib import Path

import safetensors.torch
import torch

from endorank.errors import InvalidInput
from endorank.ranker.card import Card
from endorank.ranker.hub import pretrained_file
from endorank.ranker.model import Model
from endorank.ranker.ranker import Ranker


def pack(ranker: Ranker) -> Model:
    weights = safetensors.torch.save({name: x.cpu().contiguous() for name, x in ranker.state_dict().items()})
    card = ranker.card.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    return Model(card.encode(), weights)


def unpack(model: Model) -> Ranker:
    with torch.device("meta"):  # skips drawing initial weights only to overwrite them
        ranker = Ranker(model.card)
    try:
        ranker.to_empty(device="cpu").load_state_dict(safetensors.torch.load(model.weights))
    except (RuntimeError, safetensors.SafetensorError):
        raise InvalidInput("the model's weights do not fit the network that its card describes") from None
    return ranker.eval()


def pretrained(card: Card, folder: Path | None = None) -> Ranker:
    """The backbone's published weights under an untrained head."""
    ranker, file = Ranker(card), pretrained_file(card.network, folder)
    try:
        ranker.backbone.load_pretrained(safetensors.torch.load_file(file))
    except (KeyError, RuntimeError, safetensors.SafetensorError):
        raise InvalidInput(f"{file} does not hold the weights of timm/{card.network.timm_name}") from None
    return ranker
