"""Convert between a ranker in memory and its weights as safetensors. Nothing here unpickles."""

import hashlib
from pathlib import Path

import safetensors.torch
import torch

from endorank.errors import InvalidInput
from endorank.ranker.any_timm import AnyTimm
from endorank.ranker.card import Card
from endorank.ranker.hub import pretrained_file
from endorank.ranker.model import Model
from endorank.ranker.ranker import Ranker


def tensor_bytes(tensors: dict[str, torch.Tensor]) -> bytes:
    """Encode tensors as safetensors, whatever their device and memory layout."""
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


def pack(ranker: Ranker) -> Model:
    """A ranker as a model that can be stored: its weights, and a card that has their hash.

    A calibration stays only if the weights are those that it was fitted to.
    """
    weights = tensor_bytes(ranker.state_dict())
    sha256 = hashlib.sha256(weights).hexdigest()
    was_trained_further = ranker.card.weights_sha256 not in ("", sha256)
    calibration = None if was_trained_further else ranker.card.calibration
    card = ranker.card.model_copy(update={"weights_sha256": sha256, "calibration": calibration})
    return Model(card.encode(), weights)


def unpack(model: Model) -> Ranker:
    """A stored model as a ranker on the CPU, in evaluation mode."""
    if model.card.network.is_any_timm:  # it may have buffers that are computed, and not stored
        ranker = Ranker(model.card)
    else:
        with torch.device("meta"):  # skips drawing initial weights only to overwrite them
            ranker = Ranker(model.card)
        ranker.to_empty(device="cpu")
    try:
        ranker.load_state_dict(safetensors.torch.load(model.weights))
    except (RuntimeError, safetensors.SafetensorError):
        raise InvalidInput("the model's weights do not fit the network that its card describes") from None
    return ranker.eval()


def pretrained(card: Card, folder: Path | None = None) -> Ranker:
    """A new ranker: the backbone's published weights under an untrained head."""
    ranker = Ranker(card)
    if isinstance(ranker.backbone, AnyTimm):  # not all were pretrained with ImageNet's mean and deviation
        published = ranker.backbone.network.pretrained_cfg
        ranker.card = card.changed(mean=published["mean"], std=published["std"])
    file = pretrained_file(card.network, folder)
    try:
        ranker.backbone.load_pretrained(file)
    except (KeyError, RuntimeError, safetensors.SafetensorError):
        raise InvalidInput(f"{file} does not hold the weights of timm/{card.network.timm_name}") from None
    return ranker
