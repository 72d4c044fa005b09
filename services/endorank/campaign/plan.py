"""What a campaign will ask, and how it trains. docs/campaign.md describes each field."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from endorank.labelling.messages import PoolSize, Rules
from endorank.selection.settings import Selection, Strategy
from endorank.training.recipe import Recipe
from endorank.values import Word

MAX_PAIRS_PER_ROUND = 100_000


class Unit(Word):
    """What r and s count: pairs per hundred frames, or pairs."""

    PERCENT = "percent"
    PAIRS = "pairs"


class Plan(Rules):
    """A campaign's settings: r pairs in round 0, then K rounds of s, as in Kadota et al."""

    r: float = Field(20, ge=0, le=MAX_PAIRS_PER_ROUND)
    s: float = Field(5, gt=0, le=MAX_PAIRS_PER_ROUND)
    k: int = Field(6, ge=0)
    unit: Unit = Unit.PERCENT
    first_strategy: Strategy = Strategy.RANDOM_PAIRS  # of round 0
    selection: Selection = Selection()
    recipe: Recipe = Recipe()
    seed: int = Field(0, ge=0, lt=2**32)
    test_pairs: int = Field(100, ge=0, le=MAX_PAIRS_PER_ROUND)
    validation_grades: int = Field(40, ge=0)

    @field_validator("first_strategy")
    @classmethod
    def _needs_no_model(cls, strategy: Strategy) -> Strategy:
        if strategy.needs_model:
            raise ValueError("round 0 has no model, so it takes random or random-pairs")
        return strategy

    @model_validator(mode="after")
    def _within_all_pairs(self) -> Self:
        total = self.r + self.s * self.k
        if self.unit is Unit.PERCENT and total > 100 + 1e-9:
            raise ValueError(f"r + sK is {total:g}%, and cannot be more than 100%")
        return self

    def pairs_in_round(self, number: int, pool: PoolSize) -> int:
        """How many training pairs a round asks for.

        Running totals are rounded, not rounds, so that plans of equal percent ask for equally many pairs.
        """
        pairs_per_unit = (pool.training + pool.validation) / 100 if self.unit is Unit.PERCENT else 1

        def total_after(last: int) -> int:
            return round((self.r + self.s * last) * pairs_per_unit)

        if number == 0:
            return total_after(0)
        return total_after(number) - total_after(number - 1)
