"""Where a campaign stands. protos/endorank/v1/campaign.proto describes each field."""

from endorank.campaign.plan import Plan
from endorank.labelling.messages import Agreement, Cost, PoolSize
from endorank.registry.messages import ModelInfo
from endorank.training.progress import Progress
from endorank.values import Value, Word


class Stage(Word):
    """What a round is doing."""

    COLLECTING = "collecting"
    TRAINING = "training"
    DONE = "done"


class Round(Value):
    """One round: its counts of questions, how its training goes, and its model."""

    number: int
    stage: Stage
    asked: int
    open: int
    progress: Progress | None = None
    error: str | None = None
    model: ModelInfo | None = None


class Standing(Value):
    """The pool, the plan, the rounds and the raters' work so far, with what to do next."""

    pool: PoolSize
    plan: Plan | None = None
    rounds: list[Round]
    cost: Cost
    agreement: Agreement
    advice: str
