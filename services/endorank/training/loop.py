"""RankNet training in plain PyTorch. Every step is seeded, so a resumed run ends as an unbroken one."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import safetensors.torch
import torch
import torch.distributed as distributed
from torch import Tensor, nn

from endorank.errors import InvalidInput
from endorank.frames.cleaning import squared
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, keep_freed_memory, mixed_precision
from endorank.ranker.ranker import Ranker
from endorank.scoring.scorer import Scorer
from endorank.training.augmentation import random_view
from endorank.training.pairs import LabelledPair, chained
from endorank.training.recipe import Recipe

DECODED_FRAMES = 4096  # kept in memory: 800 MB at the usual size
CENTRING_BATCHES = 16
WARM_UP_SHARE = 0.15


def ranknet_loss(left: Tensor, right: Tensor, labels: Tensor) -> Tensor:
    """The first term of Kadota et al., eq. 2; the optimiser adds the second. All are [pairs]."""
    return nn.functional.binary_cross_entropy_with_logits(left - right, labels, reduction="sum")


def _weight_groups(ranker: Ranker, recipe: Recipe) -> list[dict[str, Any]]:
    """Early layers learn more slowly: at the last one's rate they lose what they were pretrained on."""
    layers = enumerate(ranker.backbone.layers_from_last())
    rates = [(layer, recipe.learning_rate * recipe.layer_decay**depth) for depth, layer in layers]
    return [
        {"params": weights, "peak_rate": rate}
        for layer, rate in [*rates, (ranker.head, recipe.head_learning_rate)]
        if (weights := [weight for weight in layer.parameters() if weight.requires_grad])
    ]


class Training:
    """Iterate to train, then `finish`. In a process group, the workers share each step's pairs."""

    def __init__(
        self,
        ranker: Ranker,
        pairs: Sequence[LabelledPair],
        pixels: Callable[[str], Pixels],
        recipe: Recipe,
        seed: int,
        *,
        warm: bool = False,
    ) -> None:
        self.step, self.steps = 0, recipe.steps(len(pairs), warm=warm)
        self._pairs, self._pixels, self._recipe, self._seed = pairs, pixels, recipe, seed
        self._device = best_device()
        keep_freed_memory()
        self._ranker = ranker.to(self._device)
        self._rank, self._workers = 0, 1
        self._forward: nn.Module = ranker
        if distributed.is_initialized():
            self._rank, self._workers = distributed.get_rank(), distributed.get_world_size()
            self._forward = nn.parallel.DistributedDataParallel(ranker)
        groups = _weight_groups(ranker, recipe)
        self._trained = [weight for group in groups for weight in group["params"]]  # the head's is last
        self._optimiser = torch.optim.Adam(
            groups,
            weight_decay=recipe.weight_decay,
            decoupled_weight_decay=recipe.decoupled_decay,
            fused=True,
        )
        self._square = lru_cache(DECODED_FRAMES)(self._load_square)
        self._epoch = lru_cache(2)(lambda epoch: chained(pairs, np.random.default_rng([seed, epoch])))

    def __iter__(self) -> Iterator[float]:
        """Takes the remaining steps, and yields each one's loss per pair."""
        while self.step < self.steps:
            loss = self._take_step()
            if not math.isfinite(loss):
                raise InvalidInput(f"training diverged at step {self.step}; lower the learning rate")
            self.step += 1
            yield loss

    def finish(self) -> Ranker:
        """Centre each of the T passes on its mean over training frames."""
        keys = sorted({key for pair in self._pairs for key in pair[:2]})  # hashes, so in random order
        sample = keys[: CENTRING_BATCHES * self._ranker.backbone.frames_per_batch]
        means = Scorer(self._ranker)(map(self._pixels, sample)).passes.mean(axis=0)
        self._ranker.centres += torch.from_numpy(means).to(self._device)
        return self._ranker

    def checkpoint(self) -> bytes:
        tensors = {f"ranker/{name}": x for name, x in self._ranker.state_dict().items()}
        for index, moments in self._optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": x for name, x in moments.items()}
        tensors["progress/step"] = torch.tensor(self.step)
        return safetensors.torch.save({name: x.cpu().contiguous() for name, x in tensors.items()})

    def resume(self, checkpoint: bytes) -> None:
        parts: dict[str, dict[str, Tensor]] = {}
        for path, tensor in safetensors.torch.load(checkpoint).items():
            part, name = path.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.step = int(parts.pop("progress")["step"])
        self._ranker.load_state_dict(parts.pop("ranker"))
        for index, moments in parts.items():
            weight = self._trained[int(index)]
            # The fused optimiser needs each moment laid out in memory as its weight is.
            self._optimiser.state[weight] = {
                name: x.to(self._device) if name == "step" else torch.empty_like(weight).copy_(x)
                for name, x in moments.items()
            }

    def _take_step(self) -> float:
        rng = np.random.default_rng([self._seed, self.step, self._rank, 1])
        torch.manual_seed(rng.integers(2**63))
        pairs = self._step_pairs()
        rows = {key: row for row, key in enumerate(dict.fromkeys(key for pair in pairs for key in pair[:2]))}
        card = self._ranker.card
        views = [
            random_view(self._square(key), card.network.side, card.preprocessing.plain_images, rng)
            for key in rows
        ]
        sides = torch.tensor([[rows[key] for key in pair[:2]] for pair in pairs], device=self._device)
        labels = torch.tensor([pair.label for pair in pairs], dtype=torch.float32, device=self._device)

        self._ranker.train()
        with mixed_precision(self._device):
            scores = self._forward(self._ranker.inputs(views), self._recipe.patch_share)
        left, right = scores[sides.T]
        loss = ranknet_loss(left, right, labels)
        (loss * self._workers).backward()  # the workers' gradients are averaged, and eq. 2 is a sum

        if self._recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(self._trained[:-1], self._recipe.max_gradient_norm)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_rate"] * self._schedule()
        self._optimiser.step()
        self._optimiser.zero_grad()
        return loss.item() / len(pairs)

    def _step_pairs(self) -> list[LabelledPair]:
        size, count = max(self._recipe.pairs_per_step, self._workers), len(self._pairs)
        positions = np.array_split(np.arange(size) + self.step * size, self._workers)[self._rank]
        return [self._epoch(position // count)[position % count] for position in positions.tolist()]

    def _schedule(self) -> float:
        if not self._recipe.one_cycle:
            return 1.0
        done = (self.step + 0.5) / self.steps
        if done < WARM_UP_SHARE:
            return done / WARM_UP_SHARE
        return (1 + math.cos(math.pi * (done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2

    def _load_square(self, key: str) -> Pixels:
        return squared(self._pixels(key), self._ranker.card.network.side * 8 // 7)  # room to zoom in
