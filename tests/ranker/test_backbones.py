import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from endorank.ranker.card import Card, Network
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pretrained
from support.rankers import FRAMES


def test_without_dropout_the_features_are_dinov2s_own():
    ranker = pretrained(Card(network=Network(dropout=0, patch_dropout=0))).eval()
    published = timm.create_model(ranker.card.network.timm_name, img_size=224).eval()
    published.load_state_dict(ranker.backbone.vit.state_dict())
    with torch.inference_mode():
        images = ranker.inputs(FRAMES[:1])
        torch.testing.assert_close(ranker.passes(images)[1], published(images), atol=1e-3, rtol=1e-3)


def test_thirty_passes_add_little_arithmetic_to_one():
    backbone = Ranker(Card()).backbone

    def operations(passes):
        with FlopCounterMode(display=False) as counter:
            backbone.stochastic(backbone.trunk(torch.zeros(1, 3, 224, 224), 1.0), passes)
        return counter.get_total_flops()

    assert 1 < operations(30) / operations(1) < 1.02
