import torch

from endorank.ranker.card import Card
from endorank.ranker.dropout import SeededDropout
from endorank.ranker.ranker import Ranker
from endorank.training.recipe import Preset


def test_the_paper_preset_is_as_published():
    recipe = Preset.PAPER.recipe
    with torch.device("meta"):
        kinds = [type(layer) for layer in Ranker(Card(network=recipe.network)).modules()]
    assert kinds.count(SeededDropout) == kinds.count(torch.nn.Conv2d) + 1 == 169
    assert (recipe.network.dropout, recipe.network.passes, recipe.network.side) == (0.2, 30, 224)
    assert (recipe.learning_rate, recipe.weight_decay, recipe.decoupled_decay) == (1e-5, 1e-4, False)
