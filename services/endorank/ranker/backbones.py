"""Each backbone, cut in two: a deterministic trunk, then the part that has dropout."""

from collections.abc import Callable
from typing import Any

import timm
import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from endorank.ranker.card import DINOV2_PATCH, Network

NewDropout = Callable[[float], nn.Module]
Weights = dict[str, Tensor]

_OUT_OF_SIGHT = 1e3  # finite, so that a pass that drops every patch sees them all


def _untrained(network: Network, **shape: Any) -> Any:
    return timm.create_model(network.timm_name, **shape)


class Dinov2(nn.Module):
    """Only the class token leaves the last block, so dropout on its path costs one token a pass."""

    frames_per_batch = 16

    def __init__(self, network: Network, new_dropout: NewDropout) -> None:
        super().__init__()
        self.vit = _untrained(network, img_size=network.side, depth=network.depth)
        self.width: int = self.vit.embed_dim
        self.grid = [network.side // DINOV2_PATCH] * 2
        self.drop_patches = new_dropout(network.patch_dropout)
        self.drop_attended, self.drop_input, self.drop_hidden = (
            new_dropout(network.dropout) for _ in range(3)
        )
        self.vit.requires_grad_(False)
        self.vit.blocks[max(network.depth - network.trained_blocks, 0) :].requires_grad_(True)
        self.vit.norm.requires_grad_(True)

    def load_pretrained(self, weights: Weights) -> None:
        positions = resample_abs_pos_embed(weights["pos_embed"], self.grid)
        self.vit.load_state_dict(
            {name: weights[name] for name in self.vit.state_dict()} | {"pos_embed": positions}
        )

    def layers_from_last(self) -> list[nn.Module]:
        return [nn.Sequential(self.vit.blocks[-1], self.vit.norm), *reversed(self.vit.blocks[:-1])]

    def round_for_scoring(self, dtype: torch.dtype) -> None:
        """The trunk only. Each of its layer scales goes into the weights before it, to save a pass."""
        *early, last = self.vit.blocks
        for block in early:
            for linear, scale in ((block.attn.proj, block.ls1.gamma), (block.mlp.fc2, block.ls2.gamma)):
                linear.weight *= scale[:, None]
                linear.bias *= scale
            block.ls1 = block.ls2 = nn.Identity()
        for layer in (self.vit.patch_embed, *early, last.norm1, last.attn.qkv):
            layer.to(dtype)
        for embedding in (self.vit.pos_embed, self.vit.cls_token):
            embedding.data = embedding.to(dtype)

    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        """[B, 3, side, side] to the class token [B, width], and the last block's attention from it:
        logits [B, heads, 1, tokens] and values [B, heads, tokens, width / heads].
        """
        patches = self.vit.patch_embed(images.to(self.vit.pos_embed.dtype)) + self.vit.pos_embed[:, 1:]
        if patch_share < 1:
            order = torch.rand(patches.shape[:2], device=patches.device).argsort(dim=1)
            patches = patches.take_along_dim(order[:, : round(patch_share * order.shape[1]), None], dim=1)
        token = (self.vit.cls_token + self.vit.pos_embed[:, :1]).expand(len(patches), -1, -1)
        for block in self.vit.blocks:
            block.attn.fused_attn = images.is_cuda  # on a CPU, two plain products are three times as fast
        tokens = self.vit.blocks[:-1](torch.cat([token, patches], dim=1))

        last = self.vit.blocks[-1]
        weight, bias, normed = last.attn.qkv.weight, last.attn.qkv.bias, last.norm1(tokens)
        of_token = nn.functional.linear(normed[:, :1], weight[: self.width], bias[: self.width])
        of_all = nn.functional.linear(normed, weight[self.width :], bias[self.width :]).chunk(2, dim=-1)
        query, keys, values = (
            x.unflatten(-1, (last.attn.num_heads, -1)).transpose(1, 2) for x in (of_token, *of_all)
        )
        return [tokens[:, 0], (query * last.attn.scale) @ keys.mT, values]

    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        """To [B * passes, width], in full precision: it is cheap, and scores are its output."""
        last, (token, logits, values) = self.vit.blocks[-1], (x.float() for x in state)
        with torch.autocast(token.device.type, enabled=False):
            # Training leaves patches out from the start. Dropping more would teach it to hide its doubt.
            if not self.training:
                unseen = self.drop_patches(token.new_ones(len(token) * passes, logits.shape[-1])) == 0
                logits = logits - _OUT_OF_SIGHT * unseen.view(len(token), 1, passes, -1)
            attended = (logits.softmax(dim=-1) @ values).transpose(1, 2).reshape(-1, self.width)
            token = token.repeat_interleave(passes, dim=0) + last.ls1(
                last.attn.proj(self.drop_attended(attended))
            )
            hidden = last.mlp.act(last.mlp.fc1(self.drop_input(last.norm2(token))))
            return self.vit.norm(token + last.ls2(last.mlp.fc2(self.drop_hidden(hidden))))


class DenseNet(nn.Module):
    """Kadota et al.'s network. Dropout precedes even the first convolution, so the trunk is empty."""

    frames_per_batch = 1  # its T passes are a batch already

    def __init__(self, network: Network, new_dropout: NewDropout) -> None:
        super().__init__()
        self.cnn = _untrained(network, num_classes=0)
        self.width: int = self.cnn.num_features
        for layer in list(self.cnn.modules()):
            if isinstance(layer, nn.Conv2d):
                # A hook, so that the weights keep their published names.
                layer.dropout = new_dropout(network.dropout)
                layer.register_forward_pre_hook(lambda convolution, inputs: convolution.dropout(*inputs))
        self.cnn.to(memory_format=torch.channels_last)

    def load_pretrained(self, weights: Weights) -> None:
        self.cnn.load_state_dict({name: weights[name] for name in self.cnn.state_dict()})

    def layers_from_last(self) -> list[nn.Module]:
        return [self.cnn]

    def round_for_scoring(self, dtype: torch.dtype) -> None:
        for layer in self.cnn.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(dtype)

    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        return [images.to(self.cnn.features.conv0.weight.dtype)]

    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        return self.cnn(
            state[0].repeat_interleave(passes, dim=0).contiguous(memory_format=torch.channels_last)
        )
