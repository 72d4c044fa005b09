"""Fit a gate to a trained ranker: from usable frames, unusable ones, and usable ones that are spoilt."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from endorank.frames.cleaning import squared
from endorank.frames.decoding import Pixels
from endorank.ranker.card import UNFAMILIAR, GateCard
from endorank.ranker.gate import COMPONENTS, USABLE, Gate, doubt
from endorank.ranker.ranker import Ranker
from endorank.scoring.loaded import LoadedModel
from endorank.training.augmentation import random_view, roomy_side
from endorank.training.corruptions import CORRUPTIONS, Corruption

MIN_USABLE_FRAMES = 30  # with fewer, nothing can be said of what is usual
MIN_FRAMES_OF_REASON = 5
MAX_REASONS = 12
OTHER_REASON = "unusable"  # stands for all reasons that are too rare to be told apart

VIEWS_OF_USABLE = 2  # at most, for each frame
VIEWS_OF_UNUSABLE = 4
REASON_SHARE = 1 / 8  # the most views of one reason, as a share of the most usable ones
CORRUPTION_SHARE = 1 / 10  # the views with one corruption, as a share of the usable ones

WEIGHT_DECAY = 0.01
ITERATIONS = 40
MIN_VARIANCE = 0.1  # added along every direction, so that one in which training frames hardly vary is no trap

# The limits are set on views of usable frames that were left out of the fit. Views are harder than real frames.
PARTS = 3
DOUBTFUL_SHARE = 0.015
FAR_SHARE = 0.01
MIN_DOUBT = 0.3  # to withhold a frame, however well the usable ones are told from the rest


class _Example(NamedTuple):
    """A view to learn from."""

    key: str
    verdict: str
    corruption: Corruption | None = None


def fit_gate(
    ranker: Ranker,
    usable: Iterable[str],
    unusable: Mapping[str, str],
    pixels: Callable[[str], Pixels],
    max_views: int,
    seed: int,
) -> Gate | None:
    """A gate for this ranker, or None if there is too little to fit one to.

    `usable` are frames' keys, `unusable` has a reason for each key, and `pixels` loads a frame by its key.
    """
    usable = sorted(usable)  # hashes, so in random order
    if min(len(usable), max_views) < MIN_USABLE_FRAMES:
        return None
    examples = _examples(usable, _with_common_reasons(unusable), max_views)
    reasons = {example.verdict for example in examples} - {"", UNFAMILIAR}
    card = GateCard(reasons=sorted(reasons))

    side = ranker.card.network.side
    rng = np.random.default_rng(seed)
    views = (_view(example, pixels, side, rng) for example in examples)
    descriptions = LoadedModel(ranker).describe(views)
    verdicts = torch.tensor([card.verdicts.index(example.verdict) for example in examples])

    # All views of one frame are in one part.
    keys = sorted({example.key for example in examples})
    part_of = dict(zip(keys, cycle(range(PARTS))))
    parts = torch.tensor([part_of[example.key] for example in examples])
    gate = _fitted(card, descriptions, verdicts)
    gate.max_doubt, gate.max_distance = _limits(card, descriptions, verdicts, parts)
    return gate


def _with_common_reasons(unusable: Mapping[str, str]) -> dict[str, str]:
    commonest = Counter(unusable.values()).most_common(MAX_REASONS)
    common = {reason for reason, frames in commonest if frames >= MIN_FRAMES_OF_REASON}
    return {key: reason if reason in common else OTHER_REASON for key, reason in unusable.items()}


def _examples(usable: list[str], unusable: Mapping[str, str], max_views: int) -> list[_Example]:
    """The views to learn from. Their number is bounded, however large the data set."""
    usable_count = min(VIEWS_OF_USABLE * len(usable), max_views)
    examples = [_Example(key, "") for key in islice(cycle(usable), usable_count)]

    to_spoil = cycle(usable)
    for reason, corruption in CORRUPTIONS.items():
        keys = islice(to_spoil, round(CORRUPTION_SHARE * usable_count))
        examples += [_Example(key, reason, corruption) for key in keys]

    for reason in sorted(set(unusable.values())):
        frames = sorted(key for key, given in unusable.items() if given == reason)
        count = min(VIEWS_OF_UNUSABLE * len(frames), round(REASON_SHARE * max_views))
        examples += [_Example(key, reason) for key in islice(cycle(frames), count)]
    return examples


def _view(example: _Example, pixels: Callable[[str], Pixels], side: int, rng: np.random.Generator) -> Pixels:
    square = squared(pixels(example.key), roomy_side(side))
    view = random_view(square, side, plain=False, rng=rng)
    return example.corruption(view, rng) if example.corruption else view


def _limits(card: GateCard, descriptions: Tensor, verdicts: Tensor, parts: Tensor) -> tuple[Tensor, Tensor]:
    """The doubt and the distance that few usable frames exceed, by cross-validation."""
    doubts = []
    distances = []
    for part in range(PARTS):
        gate = _fitted(card, descriptions[parts != part], verdicts[parts != part])
        left_out = descriptions[(parts == part) & (verdicts == USABLE)]
        doubts.append(doubt(gate.probabilities(left_out)))
        distances.append(gate.distance(left_out))
    max_doubt = torch.cat(doubts).quantile(1 - DOUBTFUL_SHARE).clamp(min=MIN_DOUBT)
    max_distance = torch.cat(distances).quantile(1 - FAR_SHARE)
    return max_doubt, max_distance


def _fitted(card: GateCard, descriptions: Tensor, verdicts: Tensor) -> Gate:
    """A gate with no limits yet, from descriptions [views, width] and their right verdicts [views]."""
    gate = Gate(card, width=descriptions.shape[1])
    usable = descriptions[verdicts == USABLE]
    gate.centre = usable.mean(dim=0)
    gate.spread = usable.std(dim=0).clamp(min=1e-6)
    gate.components, gate.variances, gate.other_variance = _principal_components(gate.standardised(usable))
    gate.weight, gate.bias = _logistic_regression(
        gate.standardised(descriptions), verdicts, len(card.verdicts)
    )
    return gate


def _principal_components(standardised: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The directions of most variance, the variances along them, and the mean variance along all others.

    There are far fewer directions than views, or they would span the single frames. The rest are left at 0.
    """
    views, width = standardised.shape
    count = min(COMPONENTS, views // 8)
    _, singular_values, directions = torch.linalg.svd(standardised, full_matrices=False)
    all_variances = singular_values.square() / views
    padding = (0, COMPONENTS - count)
    components = torch.nn.functional.pad(directions[:count].T, padding)
    variances = torch.nn.functional.pad(all_variances[:count], padding)
    other_variance = all_variances[count:].sum() / (width - count)
    return components, variances + MIN_VARIANCE, other_variance + MIN_VARIANCE


def _logistic_regression(features: Tensor, classes: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
    """Weights [width, classes] and biases [classes]. A rare class counts for more, by its count's square root."""
    class_weights = classes.bincount(minlength=class_count).clamp(min=1).rsqrt()
    weight = torch.zeros(features.shape[1], class_count, requires_grad=True)
    bias = torch.zeros(class_count, requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        errors = torch.nn.functional.cross_entropy(features @ weight + bias, classes, class_weights)
        total = errors + WEIGHT_DECAY * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    return weight.detach(), bias.detach()
