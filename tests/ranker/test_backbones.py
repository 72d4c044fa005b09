import timm
import torch
from safetensors.torch import save_file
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


def test_a_timm_backbone_gets_its_published_weights_and_normalisation(tmp_path):
    published = timm.create_model("test_vit.r160_in1k")
    save_file(published.state_dict(), tmp_path / "model.safetensors")
    ranker = pretrained(Card(network=Network(backbone="test_vit.r160_in1k", side=64)), tmp_path)
    assert torch.equal(ranker.backbone.network.blocks[0].attn.qkv.weight, published.blocks[0].attn.qkv.weight)
    assert ranker.card.preprocessing.std == published.pretrained_cfg["std"] == (0.5, 0.5, 0.5)
