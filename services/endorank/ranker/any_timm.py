"""Any of timm's pretrained networks as a backbone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor

from endorank.errors import InvalidInput
from endorank.ranker.backbone import Backbone
from endorank.ranker.card import Network

_GRID = 7  # cells along each side of a heat map


class AnyTimm(Backbone):
    """A whole timm network as the trunk, all of it trained. The only dropout is the ranker's, before its head."""

    frames_per_batch = 16

    def __init__(self, network: Network) -> None:
        super().__init__()
        self._description = network
        self.network = _created(network)
        self.width = getattr(self.network, "head_hidden_size", self.network.num_features)

    def load_pretrained(self, file: Path) -> None:
        """Have timm load the file, since it knows how to fit each network's weights to another side."""
        loaded = _created(self._description, pretrained=True, pretrained_cfg_overlay={"file": str(file)})
        side = self._description.side
        with _blaming_side(self._description), torch.no_grad():
            loaded.eval()(torch.zeros(1, 3, side, side))  # many a network shows only now that it does not fit
        self.network.load_state_dict(loaded.state_dict())

    def round_for_scoring(self, dtype: torch.dtype) -> None:
        """Nothing is rounded: no one has measured what that does to this network."""

    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        return [self.network(images.float())]

    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        (features,) = state
        return features.repeat_interleave(passes, dim=0)

    def heat_map(self, image: Tensor, passes: int, head: Tensor) -> Tensor:
        """How much the score falls when each cell of a grid is greyed out (Zeiler and Fergus, 2014).

        This asks nothing of the network's insides, which differ from one to the next.
        """
        cells = torch.eye(_GRID**2, device=image.device).view(-1, 1, _GRID, _GRID)
        hidden = torch.nn.functional.interpolate(cells, size=image.shape[2:])
        variants = image * (1 - hidden)
        scores = torch.cat([self.network(some) for some in variants.split(self.frames_per_batch)]) @ head
        return (self.network(image) @ head - scores).view(_GRID, _GRID)


def _created(network: Network, **options: Any) -> Any:
    """The network without its classifier. Those with a fixed input size are built for this side."""
    name = network.timm_name
    if not timm.is_model(name):
        raise InvalidInput(f"timm has no network {name}; a valid backbone is resnet18.a1_in1k")
    published: Any = timm.get_pretrained_cfg(name)
    if published.fixed_input_size and published.input_size[1:] != (network.side, network.side):
        options["img_size"] = network.side
    with _blaming_side(network):
        return timm.create_model(name, num_classes=0, **options)


@contextmanager
def _blaming_side(network: Network) -> Iterator[None]:
    """Turn timm's errors about shapes into advice, if the side is not the one that the network was made for."""
    published: Any = timm.get_pretrained_cfg(network.timm_name)
    its_side = published.input_size[-1]
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        if network.side == its_side:
            raise
        raise InvalidInput(
            f"{network.backbone} does not work at a side of {network.side} ({error}); add --set side={its_side}"
        ) from error
