"""How far a training job has come. Clients read it, so it needs nothing of the store."""

from endorank.values import Value


class Progress(Value):
    step: int = 0
    steps: int = 0
    loss: float | None = None
