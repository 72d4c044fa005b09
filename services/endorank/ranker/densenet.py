"""The backbone of the `paper` preset."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from endorank.ranker.backbone import Backbone, NewDropout
from endorank.ranker.card import Network


class DenseNet(Backbone):
    """Kadota et al.'s network, with dropout before every convolution. Its trunk is therefore empty."""

    frames_per_batch = 1  # its T passes are a batch already
    cnn: Any

    def __init__(self, network: Network, new_dropout: NewDropout) -> None:
        super().__init__()
        self.cnn = timm.create_model(network.timm_name, num_classes=0)
        self.width: int = self.cnn.num_features
        for convolution in self._convolutions():
            # A hook, so that the weights keep their published names.
            convolution.dropout = new_dropout(network.dropout)
            convolution.register_forward_pre_hook(lambda layer, inputs: layer.dropout(*inputs))
        self.cnn.to(memory_format=torch.channels_last)

    def load_pretrained(self, file: Path) -> None:
        """Load the published weights, without their classifier."""
        weights = load_file(file)
        self.cnn.load_state_dict({name: weights[name] for name in self.cnn.state_dict()})

    def round_for_scoring(self, dtype: torch.dtype) -> None:
        """Convert the convolutions to `dtype`, in place. The batch norms keep their full precision."""
        for convolution in self._convolutions():
            convolution.to(dtype)

    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        """The images [B, 3, side, side] themselves, in the network's precision."""
        return [images.to(self.cnn.features.conv0.weight.dtype)]

    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        """Run the whole network on T copies of each image, to features [B * T, width]."""
        (images,) = state
        return self.cnn.forward_head(self._feature_maps(images, passes))

    def heat_map(self, image: Tensor, passes: int, head: Tensor) -> Tensor:
        """The class activation map, which under a mean and a linear head is Grad-CAM."""
        (image,) = self.trunk(image, patch_share=1.0)
        features = self._feature_maps(image, passes).float().mean(dim=0)  # [width, rows, columns]
        return features.movedim(0, -1) @ head

    def _feature_maps(self, images: Tensor, passes: int) -> Tensor:
        copies = images.repeat_interleave(passes, dim=0)
        return self.cnn.forward_features(copies.contiguous(memory_format=torch.channels_last))

    def _convolutions(self) -> list[nn.Conv2d]:
        return [layer for layer in self.cnn.modules() if isinstance(layer, nn.Conv2d)]
