import tracemalloc

import numpy as np
import pytest
import torch

from endorank.errors import InvalidInput
from endorank.frames.cleaning import squared
from endorank.ranker.calibration import Calibration
from endorank.ranker.card import Card, Network
from endorank.ranker.model import Model
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, unpack
from endorank.scoring.loaded import LoadedModel
from support.pictures import TINY
from support.rankers import FRAMES, SMALL_DENSENET

NETWORKS = {
    "dinov2": TINY.network,
    "densenet": SMALL_DENSENET,
    "a convolutional network of timm's": Network(backbone="test_resnet.r160_in1k", side=64),
    "a transformer of timm's, at another side": Network(backbone="test_vit.r160_in1k", side=64),
}


@pytest.fixture(scope="module", params=NETWORKS.values(), ids=NETWORKS)
def ranker(request):
    torch.manual_seed(0)
    ranker = Ranker(Card(network=request.param))
    torch.nn.init.normal_(ranker.head.weight, std=0.05)
    return ranker.eval()


def test_a_score_depends_on_neither_batch_nor_day(ranker, tmp_path):
    together = LoadedModel(ranker)(FRAMES)
    pack(ranker).write(tmp_path)
    torch.manual_seed(1)
    alone = LoadedModel(unpack(Model.read(tmp_path)))(FRAMES[4:5])
    assert alone.passes[0] == pytest.approx(together.passes[4], abs=0.02)
    assert together.uncertainty.min() > 0


def test_training_draws_fresh_masks_and_cannot_score(ranker):
    ranker = unpack(pack(ranker)).train()
    images = ranker.inputs(FRAMES)
    assert not torch.equal(ranker(images), ranker(images))
    with pytest.raises(RuntimeError, match="eval"):
        ranker.passes(images)


def test_frames_that_are_already_resized_are_only_stacked(ranker):
    resized = [squared(frame, ranker.card.network.side) for frame in FRAMES]
    expected = ranker.inputs(FRAMES)
    tracemalloc.start()  # sees NumPy's arrays, and not torch's
    try:
        images = ranker.inputs(resized)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert torch.equal(images, expected)
    assert peak_bytes < 1.5 * sum(frame.nbytes for frame in resized)


def test_a_heat_map_is_a_grid_that_varies(ranker):
    heat = LoadedModel(ranker).heat_map(FRAMES[0])
    assert heat.ndim == 2
    assert heat.std() > 0


def test_floats_are_refused(ranker):
    with pytest.raises(InvalidInput, match="uint8"):
        ranker.inputs([FRAMES[0] / 255])


def test_changed_weights_lose_their_calibration(model):
    calibrated = model.amended(calibration=Calibration(levels=[0, 1], cuts=[0.0], slope=1.0))
    ranker = unpack(calibrated)
    assert pack(ranker).card.calibration
    ranker.head.weight.data += 1
    assert pack(ranker).card.calibration is None
    assert len(repr(calibrated)) < 40


@pytest.mark.parametrize("name", ["resnet18", "hf-hub:someone/net.tag", "../net.tag", "no_such_net.tag"])
def test_a_backbone_is_only_ever_one_of_timms_own(name):
    with pytest.raises((ValueError, InvalidInput), match=r"resnet18\.a1_in1k"):
        Ranker(Card(network=Network(backbone=name)))


def test_the_rim_is_not_seen_unless_the_images_are_plain(model):
    frame = FRAMES[0]
    framed = np.full_like(frame, 255)
    rim = min(frame.shape[:2]) // 16
    framed[rim:-rim, rim:-rim] = frame[rim:-rim, rim:-rim]
    scores = LoadedModel(unpack(model))([frame, framed]).score
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)
    assert TINY.for_scoring(model.card.changed(plain_images=True)).preprocessing.rim == 0
