"""A campaign's plan and where it stands. The protos describe each field."""

from datetime import datetime
from typing import Self

from pydantic import Field, field_validator, model_validator

from endorank.labelling.values import Agreement, Cost, PoolSize, Rules
from endorank.selection.settings import Selection, Strategy
from endorank.training.jobs import Progress
from endorank.training.recipe import Recipe
from endorank.values import Value, Word

MAX_PAIRS_PER_ROUND = 100_000


class Unit(Word):
    PERCENT = "percent"
    PAIRS = "pairs"


class Plan(Rules):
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
        if self.unit is Unit.PERCENT and (total := self.r + self.s * self.k) > 100 + 1e-9:
            raise ValueError(f"r + sK is {total:g}%, and cannot be more than 100%")
        return self

    def pairs_in_round(self, number: int, pool: PoolSize) -> int:
        """Totals are rounded, not rounds, so that plans of equal percent ask for equally many pairs."""
        scale = (pool.training + pool.validation) / 100 if self.unit is Unit.PERCENT else 1
        before = round((self.r + self.s * (number - 1)) * scale) if number else 0
        return round((self.r + self.s * number) * scale) - before


class ModelInfo(Value):
    model_id: str
    created_at: datetime
    served: bool
    grade_levels: tuple[int, ...]
    training_pairs: int
    test_pairs: int
    test_accuracy: float | None = None
    saw_deleted_patient: bool
    provenance: dict[str, object] = Field(default_factory=dict)


class Stage(Word):
    COLLECTING = "collecting"
    TRAINING = "training"
    DONE = "done"


class Round(Value):
    number: int
    stage: Stage
    asked: int
    open: int
    progress: Progress | None = None
    error: str | None = None
    model: ModelInfo | None = None


class Standing(Value):
    pool: PoolSize
    plan: Plan | None = None
    rounds: list[Round]
    cost: Cost
    agreement: Agreement
    advice: str
