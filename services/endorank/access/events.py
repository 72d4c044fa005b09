"""What the audit log and an erasure report."""

from datetime import datetime

from endorank.values import Value


class AuditEvent(Value):
    """One entry of the audit log: who did what, to what, and when."""

    id: int
    at: datetime
    user: str
    action: str
    subject: str


class Erased(Value):
    """How much was deleted with a patient, and which models had learnt from them."""

    studies: int
    frames: int
    answers: int
    flagged_model_ids: list[str]
