import pytest
import timm
from safetensors.torch import save_file

from endorank.errors import InvalidInput
from endorank.ranker.any_timm import AnyTimm
from endorank.ranker.card import Network


def test_a_network_that_does_not_fit_the_side_names_its_own(tmp_path):
    name = "maxvit_rmlp_pico_rw_256.sw_in1k"
    save_file(timm.create_model(name).state_dict(), file := tmp_path / "model.safetensors")
    with pytest.raises(InvalidInput, match="add --set side=256"):
        AnyTimm(Network(backbone=name, side=140)).load_pretrained(file)
