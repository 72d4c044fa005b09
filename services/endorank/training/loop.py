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

from endorank.allocator import keep_freed_memory
from endorank.errors import InvalidInput
from endorank.frames.cleaning import squared
from endorank.frames.decoding import Pixels
from endorank.ranker.hardware import best_device, mixed_precision
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import tensor_bytes
from endorank.scoring.loaded import LoadedModel
from endorank.training.augmentation import random_view, roomy_side
from endorank.training.pairs import LabelledPair, chained
from endorank.training.recipe import Recipe

DECODED_FRAMES = 4096  # kept in memory: 800 MB at the usual size
CENTRING_BATCHES = 16
WARM_UP_SHARE = 0.15
_STEP_STREAM = 1  # ends a step's seed, which with a rank of 0 would otherwise be an epoch's


def ranknet_loss(left: Tensor, right: Tensor, labels: Tensor) -> Tensor:
    """The RankNet loss: the cross-entropy of sigmoid(left - right) against the labels, summed over pairs.

    This is the first term of Kadota et al., eq. 2; the optimiser's weight decay is the second.
    The two frames' scores and the labels are each [pairs].
    """
    return nn.functional.binary_cross_entropy_with_logits(left - right, labels, reduction="sum")


def _weight_groups(ranker: Ranker, recipe: Recipe) -> list[dict[str, Any]]:
    """The optimiser's parameter groups, each with its peak learning rate: the backbone's, then the head's.

    Early layers learn more slowly: at the last one's rate they lose what they were pretrained on.
    """
    rates = [
        (layer, recipe.learning_rate * recipe.layer_decay**steps_from_last)
        for steps_from_last, layer in enumerate(ranker.backbone.layers_from_last())
    ]
    rates.append((ranker.head, recipe.head_learning_rate))

    groups = []
    for layer, rate in rates:
        weights = [weight for weight in layer.parameters() if weight.requires_grad]
        if weights:
            groups.append({"params": weights, "peak_rate": rate})
    return groups


def _frames_in(pairs: Sequence[LabelledPair]) -> list[str]:
    """The keys of these pairs' frames, each once, in order of first appearance."""
    return list(dict.fromkeys(key for pair in pairs for key in (pair.left, pair.right)))


class Training:
    """One training run. Iterate over it to train, and then call `finish`.

    `pixels` loads a frame by its key. `warm` says that the ranker has been trained before, and so needs fewer
    steps. In a torch process group, the workers share each step's pairs.
    """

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
        self.step = 0  # how many have been taken
        self.steps = recipe.steps(len(pairs), warm=warm)
        self._pairs = pairs
        self._pixels = pixels
        self._recipe = recipe
        self._seed = seed
        self._device = best_device()
        keep_freed_memory()
        self._ranker = ranker.to(self._device)

        self._rank = 0
        self._workers = 1
        self._forward: nn.Module = ranker
        if distributed.is_initialized():
            self._rank = distributed.get_rank()
            self._workers = distributed.get_world_size()
            self._forward = nn.parallel.DistributedDataParallel(ranker)

        groups = _weight_groups(ranker, recipe)
        # In the optimiser's order, which is how a checkpoint numbers them.
        self._trained = [weight for group in groups for weight in group["params"]]
        self._optimiser = torch.optim.Adam(
            groups,
            weight_decay=recipe.weight_decay,
            decoupled_weight_decay=recipe.decoupled_decay,
            fused=True,
        )
        self._square = lru_cache(DECODED_FRAMES)(self._load_square)
        self._epoch = lru_cache(2)(self._shuffle_epoch)  # a step can span two epochs

    def __iter__(self) -> Iterator[float]:
        """Take the remaining steps, and yield each one's loss per pair."""
        while self.step < self.steps:
            loss = self._take_step()
            if not math.isfinite(loss):
                raise InvalidInput(f"training diverged at step {self.step}; lower the learning rate")
            self.step += 1
            yield loss

    def finish(self) -> Ranker:
        """Centre each of the T passes on its mean over a sample of training frames, and return the ranker."""
        self._ranker.card = self._recipe.for_scoring(self._ranker.card)
        keys = sorted(_frames_in(self._pairs))  # hashes, so in random order
        sample_size = CENTRING_BATCHES * self._ranker.backbone.frames_per_batch
        scores = LoadedModel(self._ranker)(map(self._pixels, keys[:sample_size]))
        means = scores.passes.mean(axis=0)
        self._ranker.centres += torch.from_numpy(means).to(self._device)
        return self._ranker

    def checkpoint(self) -> bytes:
        """The run's state as safetensors, named `ranker/NAME`, `WEIGHT_NUMBER/MOMENT` and `progress/step`."""
        tensors = {f"ranker/{name}": tensor for name, tensor in self._ranker.state_dict().items()}
        for number, moments in self._optimiser.state_dict()["state"].items():
            for name, tensor in moments.items():
                tensors[f"{number}/{name}"] = tensor
        tensors["progress/step"] = torch.tensor(self.step)
        return tensor_bytes(tensors)

    def resume(self, checkpoint: bytes) -> None:
        """Restore the state that `checkpoint` saved."""
        parts: dict[str, dict[str, Tensor]] = {}
        for path, tensor in safetensors.torch.load(checkpoint).items():
            part, name = path.split("/")
            parts.setdefault(part, {})[name] = tensor
        self.step = int(parts.pop("progress")["step"])
        self._ranker.load_state_dict(parts.pop("ranker"))

        for number, moments in parts.items():
            weight = self._trained[int(number)]
            state = {"step": moments.pop("step").to(self._device)}
            for name, moment in moments.items():
                # The fused optimiser needs each moment laid out in memory as its weight is.
                state[name] = torch.empty_like(weight).copy_(moment)
            self._optimiser.state[weight] = state

    def _take_step(self) -> float:
        """Learn from the next pairs, and return their mean loss."""
        rng = np.random.default_rng([self._seed, self.step, self._rank, _STEP_STREAM])
        torch.manual_seed(rng.integers(2**63))
        pairs = self._step_pairs()
        loss = self._loss(pairs, rng)
        (loss * self._workers).backward()  # the workers' gradients are averaged, and eq. 2 is a sum
        self._update_weights()
        return loss.item() / len(pairs)

    def _step_pairs(self) -> list[LabelledPair]:
        """This worker's share of this step's pairs. Steps take them in turn from one epoch after another."""
        size = max(self._recipe.pairs_per_step, self._workers)
        positions = np.arange(self.step * size, (self.step + 1) * size)
        own_positions = np.array_split(positions, self._workers)[self._rank]
        pairs = []
        for position in own_positions.tolist():
            epoch, index = divmod(position, len(self._pairs))
            pairs.append(self._epoch(epoch)[index])
        return pairs

    def _loss(self, pairs: list[LabelledPair], rng: np.random.Generator) -> Tensor:
        """The summed loss of these pairs. Each frame is scored once, in one random view."""
        keys = _frames_in(pairs)
        side = self._ranker.card.network.side
        plain = self._ranker.card.preprocessing.plain_images
        views = [random_view(self._square(key), side, plain, rng) for key in keys]

        row_of = {key: row for row, key in enumerate(keys)}
        rows = torch.tensor([[row_of[pair.left], row_of[pair.right]] for pair in pairs], device=self._device)
        labels = torch.tensor([pair.label for pair in pairs], dtype=torch.float32, device=self._device)

        self._ranker.train()
        with mixed_precision(self._device):
            scores = self._forward(self._ranker.inputs(views), self._recipe.patch_share)  # [frames]
        left, right = scores[rows.T]
        return ranknet_loss(left, right, labels)

    def _update_weights(self) -> None:
        """Clip the backbone's gradient, and take the optimiser's step at the scheduled rates."""
        if self._recipe.max_gradient_norm:
            backbone = [weight for weight in self._trained if weight is not self._ranker.head.weight]
            nn.utils.clip_grad_norm_(backbone, self._recipe.max_gradient_norm)
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_rate"] * self._share_of_peak_rate()
        self._optimiser.step()
        self._optimiser.zero_grad()

    def _share_of_peak_rate(self) -> float:
        """The learning-rate schedule: a linear warm-up, then cosine annealing."""
        if not self._recipe.one_cycle:
            return 1.0
        done = (self.step + 0.5) / self.steps  # at the step's middle, so that no step has a rate of 0
        if done < WARM_UP_SHARE:
            return done / WARM_UP_SHARE
        angle = math.pi * (done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE)
        return (1 + math.cos(angle)) / 2

    def _shuffle_epoch(self, epoch: int) -> list[LabelledPair]:
        """All pairs, in the order in which this epoch visits them."""
        return chained(self._pairs, np.random.default_rng([self._seed, epoch]))

    def _load_square(self, key: str) -> Pixels:
        return squared(self._pixels(key), roomy_side(self._ranker.card.network.side))
