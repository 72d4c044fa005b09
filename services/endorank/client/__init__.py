"""A typed client of the gateway, and the values that its methods take. Imports neither torch nor Ray."""

from endorank.campaign.plan import Plan
from endorank.client.client import Client
from endorank.client.live import Deferred, stream_live
from endorank.frames.capture import Capture, Segment
from endorank.labelling.messages import Answer, AnswerRecord, Kind, PoolImage
from endorank.studies.messages import Mark, MarkKind

__all__ = [
    "Answer",
    "AnswerRecord",
    "Capture",
    "Client",
    "Deferred",
    "Kind",
    "Mark",
    "MarkKind",
    "Plan",
    "PoolImage",
    "Segment",
    "stream_live",
]
