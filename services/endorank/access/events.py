"""What the audit log and an erasure report."""

from datetime import datetime

from endorank.values import Value


class AuditEvent(Value):
    id: int
    at: datetime
    user: str
    action: str
    subject: str


class Erased(Value):
    studies: int
    frames: int
    answers: int
    flagged_model_ids: list[str]
