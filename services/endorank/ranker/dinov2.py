"""The backbone of the `fast` preset. In shapes, B is the number of frames and T that of passes."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed
from torch import Tensor, nn

from endorank.ranker.backbone import Backbone, NewDropout
from endorank.ranker.card import DINOV2_PATCH, Network

_DROPPED_PATCH_PENALTY = 1e3  # on its logit; finite, so that a pass that drops every patch sees them all


class Dinov2(Backbone):
    """DINOv2's small vision transformer, with dropout in its last block only.

    Only the class token leaves that block, so each further pass costs the work of one token.
    """

    frames_per_batch = 16
    vit: Any

    def __init__(self, network: Network, new_dropout: NewDropout) -> None:
        super().__init__()
        self.vit = timm.create_model(network.timm_name, img_size=network.side, depth=network.depth)
        self.width = self.vit.embed_dim
        self.description_width = 3 * self.width
        patches_per_side = network.side // DINOV2_PATCH
        self.grid = [patches_per_side, patches_per_side]

        # The order in which these are made seeds their masks, so saved models depend on it.
        self.drop_patches = new_dropout(network.patch_dropout)
        self.drop_attended = new_dropout(network.dropout)
        self.drop_input = new_dropout(network.dropout)
        self.drop_hidden = new_dropout(network.dropout)

        first_trained = max(network.depth - network.trained_blocks, 0)
        self.vit.requires_grad_(False)
        self.vit.blocks[first_trained:].requires_grad_(True)
        self.vit.norm.requires_grad_(True)

    def load_pretrained(self, file: Path) -> None:
        """Load the published weights of the blocks in use, with the position embedding resized to fit."""
        weights = load_file(file)
        needed = {name: weights[name] for name in self.vit.state_dict()}
        needed["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"], self.grid)
        self.vit.load_state_dict(needed)

    def layers_from_last(self) -> list[nn.Module]:
        """The parts that each have a learning rate: the blocks, with the final norm as part of the last."""
        *early, last = self.vit.blocks
        return [nn.Sequential(last, self.vit.norm), *reversed(early)]

    def round_for_scoring(self, dtype: torch.dtype) -> None:
        """Convert the trunk to `dtype`, in place. The stochastic part keeps its full precision."""
        *early, last = self.vit.blocks
        for block in early:
            fold_layer_scales(block)
        for layer in (self.vit.patch_embed, *early, last.norm1, last.attn.qkv):
            layer.to(dtype)
        for embedding in (self.vit.pos_embed, self.vit.cls_token):
            embedding.data = embedding.to(dtype)

    def round_to_int8(self) -> None:
        """Replace all blocks but the last with one that runs them in 8-bit integers, for a CPU."""
        from endorank.ranker.int8 import Int8Blocks  # here, so that only those who use ONNX Runtime load it

        *early, last = self.vit.blocks
        if not early:
            return
        for block in early:
            fold_layer_scales(block)
        self.vit.blocks = nn.Sequential(Int8Blocks(early, tokens=self.vit.pos_embed.shape[1]), last)

    def trunk(self, images: Tensor, patch_share: float) -> list[Tensor]:
        """Run images [B, 3, side, side] as far as the last block's attention from the class token.

        Returns that block's input [B, tokens, width], the class token's attention logits [B, heads, 1, tokens],
        and the values that it attends to [B, heads, tokens, width / heads].
        Only a random `patch_share` of the patches is seen.
        """
        return self._attend(self._before_last_block(images, patch_share))

    def describe(self, state: list[Tensor]) -> Tensor:
        """What the gate judges, from the trunk's output: the class token, and the patches' mean and deviation.

        Returns [B, 3 * width].
        """
        tokens = state[0].float()
        patches = tokens[:, 1:]
        mean = patches.mean(dim=1, keepdim=True)
        deviation = (patches - mean).square().mean(dim=1).sqrt()  # `std` is many times slower on a CPU
        return torch.cat([tokens[:, 0], mean[:, 0], deviation], dim=1)

    def stochastic(self, state: list[Tensor], passes: int) -> Tensor:
        """Finish the last block with dropout, from the trunk's output to features [B * T, width].

        This is in full precision: it is cheap, and scores are its output.
        """
        tokens, logits, values = state
        token = tokens[:, 0].float()
        logits = logits.float()
        values = values.float()
        last = self.vit.blocks[-1]
        with torch.autocast(token.device.type, enabled=False):
            # Training leaves patches out from the start. Dropping more would teach it to hide its doubt.
            if not self.training:
                logits = self._with_dropped_patches(logits, passes)
            attended = logits.softmax(dim=-1) @ values  # [B, heads, T, width / heads]
            attended = attended.transpose(1, 2).reshape(-1, self.width)

            token = token.repeat_interleave(passes, dim=0)
            token = token + last.ls1(last.attn.proj(self.drop_attended(attended)))
            hidden = last.mlp.act(last.mlp.fc1(self.drop_input(last.norm2(token))))
            token = token + last.ls2(last.mlp.fc2(self.drop_hidden(hidden)))
            return self.vit.norm(token)

    def heat_map(self, image: Tensor, passes: int, head: Tensor) -> Tensor:
        """Grad-CAM (Selvaraju et al., eqs. 1 and 2) on the last block's input, with no ReLU.

        The image is [1, 3, side, side], the head's weights are [width], and the map is [rows, columns].
        """
        tokens = self._before_last_block(image, patch_share=1.0).detach().requires_grad_()
        with torch.enable_grad():
            score = (self.stochastic(self._attend(tokens), passes) @ head).mean()
            (gradient,) = torch.autograd.grad(score, tokens)
        channel_weights = gradient[0, 1:].float().mean(dim=0)
        patches = tokens.detach()[0, 1:].float()
        return (patches @ channel_weights).view(self.grid)

    def _before_last_block(self, images: Tensor, patch_share: float) -> Tensor:
        """The last block's input, as [B, tokens, width]."""
        tokens = self._embed(images, patch_share)
        *early, _ = self.vit.blocks
        for block in early:
            if hasattr(block, "attn"):
                block.attn.fused_attn = images.is_cuda  # on a CPU, two plain products are three times as fast
            tokens = block(tokens)
        return tokens

    def _attend(self, tokens: Tensor) -> list[Tensor]:
        """From the last block's input to the trunk's output."""
        last = self.vit.blocks[-1]
        query, keys, values = self._query_keys_and_values(last.norm1(tokens))
        logits = (query * last.attn.scale) @ keys.mT
        return [tokens, logits, values]

    def _embed(self, images: Tensor, patch_share: float) -> Tensor:
        """The class token and then the patches that are kept, as [B, tokens, width]."""
        positions = self.vit.pos_embed  # the class token's comes first
        patches = self.vit.patch_embed(images.to(positions.dtype)) + positions[:, 1:]
        frames, patch_count, _ = patches.shape
        if patch_share < 1:
            shuffled = torch.rand(frames, patch_count, device=patches.device).argsort(dim=1)
            kept = shuffled[:, : round(patch_share * patch_count)]
            patches = patches.take_along_dim(kept.unsqueeze(-1), dim=1)
        class_token = self.vit.cls_token + positions[:, :1]
        return torch.cat([class_token.expand(frames, -1, -1), patches], dim=1)

    def _query_keys_and_values(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The last block's query of the class token alone, and its keys and values of all tokens."""
        attention = self.vit.blocks[-1].attn
        # The one projection's rows are for the query, then for the keys and the values.
        weight = attention.qkv.weight
        bias = attention.qkv.bias
        query = nn.functional.linear(tokens[:, :1], weight[: self.width], bias[: self.width])
        keys_and_values = nn.functional.linear(tokens, weight[self.width :], bias[self.width :])
        keys, values = keys_and_values.chunk(2, dim=-1)

        def by_head(x: Tensor) -> Tensor:
            """[B, tokens, width] to [B, heads, tokens, width / heads]."""
            return x.unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)

        return by_head(query), by_head(keys), by_head(values)

    def _with_dropped_patches(self, logits: Tensor, passes: int) -> Tensor:
        """Attention logits [B, heads, 1, tokens] to [B, heads, T, tokens], less each pass's dropped tokens."""
        frames, _, _, tokens = logits.shape
        dropped = self.drop_patches(logits.new_ones(frames * passes, tokens)) == 0
        return logits - _DROPPED_PATCH_PENALTY * dropped.view(frames, 1, passes, tokens)


def fold_layer_scales(block: Any) -> None:
    """Multiply a block's two layer scales into the linear layers before them, which saves two operations."""
    for linear, scale in ((block.attn.proj, block.ls1.gamma), (block.mlp.fc2, block.ls2.gamma)):
        linear.weight *= scale[:, None]
        linear.bias *= scale
    block.ls1 = nn.Identity()
    block.ls2 = nn.Identity()
