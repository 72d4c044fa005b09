import math
from itertools import islice

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from endorank.frames.cleaning import clean
from endorank.ranker.card import Card, Network
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, pretrained, unpack
from endorank.scoring.loaded import LoadedModel
from endorank.training.loop import Training, ranknet_loss
from endorank.training.pairs import LabelledPair
from endorank.training.recipe import Preset
from support.pictures import TINY, picture

PIXELS = {str(seed): clean(picture(seed, seed % 4)).pixels for seed in range(12)}
PAIRS = [LabelledPair(str(a), str(a + 1), float(a % 4 == 3)) for a in range(11)]


@given(st.floats(-8, 8), st.floats(-8, 8), st.sampled_from([0, 0.5, 1]))
def test_the_loss_is_equation_2(left, right, label):
    p = 1 / (1 + math.exp(right - left))
    loss = ranknet_loss(*(torch.tensor([x, x], dtype=torch.float64) for x in (left, right, label)))
    assert loss.item() == pytest.approx(-2 * (label * math.log(p) + (1 - label) * math.log(1 - p)), abs=1e-6)


@pytest.mark.parametrize("preset", Preset)
def test_a_resumed_run_ends_as_an_unbroken_one(preset):
    small = (
        Network(backbone="densenet", depth=121, side=64, passes=2) if preset is Preset.PAPER else TINY.network
    )
    recipe = preset.recipe.changed(network=small, epochs=1, min_steps=0, pairs_per_step=4)
    start = pack(Ranker(Card(network=small)))
    unbroken, broken, resumed = (Training(unpack(start), PAIRS, PIXELS.get, recipe, seed=3) for _ in range(3))
    losses = list(unbroken)
    list(islice(broken, 2))
    resumed.resume(broken.checkpoint())
    assert list(resumed) == losses[2:]
    assert pack(resumed.finish()).id == pack(unbroken.finish()).id != start.id


def test_only_the_last_blocks_learn_and_each_pass_ends_centred():
    recipe = TINY.changed(trained_blocks=1)
    ranker = pretrained(Card(network=recipe.network))
    before = {name: weight.clone() for name, weight in ranker.named_parameters()}
    training = Training(ranker, PAIRS, PIXELS.get, recipe, seed=0)
    list(training)
    changed = {
        name for name, weight in ranker.named_parameters() if not torch.equal(weight.cpu(), before[name])
    }
    assert {"head.weight", "backbone.vit.blocks.1.attn.qkv.weight"} <= changed
    assert not any("blocks.0" in name or "embed" in name for name in changed)
    assert LoadedModel(training.finish())(PIXELS.values()).passes.mean(axis=0) == pytest.approx(0, abs=0.01)


def test_each_block_learns_more_slowly_than_the_next():
    """Adam's first step moves a weight by its rate, whatever its gradient."""
    recipe = TINY.changed(depth=3, trained_blocks=8, layer_decay=0.5, one_cycle=False, weight_decay=0)
    ranker = pretrained(Card(network=recipe.network))
    torch.nn.init.normal_(ranker.head.weight)
    before = [block.mlp.fc2.bias.clone() for block in ranker.backbone.vit.blocks]
    next(iter(Training(ranker, PAIRS, PIXELS.get, recipe, seed=0)))
    after = [block.mlp.fc2.bias.cpu() for block in ranker.backbone.vit.blocks]
    moved = [
        (now - was).abs().max().item() / recipe.learning_rate for was, now in zip(before, after, strict=True)
    ]
    assert moved == pytest.approx([0.25, 0.5, 1], rel=0.02)
