import tracemalloc

import pytest
import torch

from endorank.frames.cleaning import squared
from endorank.ranker.card import Card
from endorank.ranker.model import Model
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, unpack
from endorank.scoring.loaded import LoadedModel
from support.pictures import TINY
from support.rankers import FRAMES, SMALL_DENSENET


@pytest.fixture(scope="module", params=[TINY.network, SMALL_DENSENET], ids=["dinov2", "densenet"])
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
