"""How a ranker is trained, and the two presets."""

import math
from enum import StrEnum

from pydantic import Field

from endorank.ranker.card import Card, Network
from endorank.values import Value

PLAIN_SIDE = 224


class Recipe(Value):
    """A network, and the settings with which it is trained. The defaults are the fast preset."""

    network: Network = Network(side=140)
    epochs: int = Field(20, ge=1)
    warm_epochs: int = Field(12, ge=0)  # when a round starts from the last one's weights; 0 starts afresh
    min_steps: int = Field(240, ge=0)  # from pretrained weights, however few the pairs
    pairs_per_step: int = Field(16, ge=1)
    learning_rate: float = Field(7e-5, gt=0)
    layer_decay: float = Field(0.8, gt=0, le=1)  # a DINOv2 block's rate, as a share of the next block's
    head_learning_rate: float = Field(2e-3, gt=0)
    max_gradient_norm: float | None = Field(1.0, gt=0)  # of the backbone
    weight_decay: float = Field(0.05, ge=0)
    decoupled_decay: bool = True  # AdamW; otherwise the decay is part of the loss, as in eq. 2
    one_cycle: bool = True  # warm up, then anneal; otherwise the rates are constant
    patch_share: float = Field(0.6, gt=0, le=1)  # of a frame's patches that DINOv2 sees in a step
    gate_views: int = Field(2000, ge=0)  # the most views of usable frames that the gate learns from
    # Views are zoomed in, so a frame is scored best without this share of each side. Plain images keep theirs.
    rim: float = Field(1 / 16, ge=0, le=0.25)
    int8: bool = True  # whether a CPU scores in 8-bit integers, if the backbone is DINOv2

    def for_scoring(self, card: Card) -> Card:
        """A trained ranker's card, with those of this recipe's settings for scoring that apply to it."""
        return card.changed(
            int8=self.int8 and card.network.backbone == "dinov2",
            rim=0 if card.preprocessing.plain_images else self.rim,
        )

    def steps(self, pairs: int, *, warm: bool = False) -> int:
        """How many steps training on this many pairs takes; `warm` if it starts from a trained ranker."""
        if warm:
            return math.ceil(self.warm_epochs * pairs / self.pairs_per_step)
        steps = math.ceil(self.epochs * pairs / self.pairs_per_step)
        return max(steps, self.min_steps)


class Preset(StrEnum):
    """A recipe by name: this project's, on DINOv2, or Kadota et al.'s, on DenseNet."""

    FAST = "fast"
    PAPER = "paper"

    @property
    def recipe(self) -> Recipe:
        return _PAPER if self is Preset.PAPER else Recipe()

    def recipe_for(self, plain_images: bool) -> Recipe:
        """The recipe, with a larger side for plain images: X-rays lose accuracy at the usual one."""
        return self.recipe.changed(side=PLAIN_SIDE) if plain_images else self.recipe


_PAPER = Recipe(  # Kadota et al., section 4.2
    network=Network(backbone="densenet", depth=169, dropout=0.2),
    epochs=50,
    warm_epochs=0,
    learning_rate=1e-5,
    head_learning_rate=1e-5,
    max_gradient_norm=None,
    weight_decay=1e-4,
    decoupled_decay=False,
    one_cycle=False,
    patch_share=1.0,
    gate_views=0,
    rim=0,
    int8=False,
)
