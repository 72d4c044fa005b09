"""Where a campaign stands. protos/endorank/v1/campaign.proto describes each field."""

from endorank.campaign.plan import Plan
from endorank.labelling.messages import Agreement, Cost, PoolSize
from endorank.registry.messages import ModelInfo
from endorank.training.progress import Progress
from endorank.values import Value, Word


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
