"""Metrics and structured logs. Neither ever holds a token, an id of a patient or study, or pixels."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime
from traceback import format_tb
from typing import Protocol

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class Sink(Protocol):
    """Takes a measurement to wherever metrics are kept."""

    def __call__(self, name: str, value: float, labels: dict[str, str]) -> None: ...


sinks: list[Sink] = []  # a deployment adds Ray's; elsewhere, measuring does nothing


def measure(name: str, value: float = 1, **labels: str) -> None:
    for sink in sinks:
        sink(name, value, labels)


class _JsonLines(logging.Formatter):
    """Formats each record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        # Types and places only: a library's message may quote the data that upset it.
        error = record.exc_info[1] if record.exc_info else None
        while error:
            entry.setdefault("causes", []).append([type(error).__name__, *format_tb(error.__traceback__)])
            error = error.__cause__
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    logger = logging.getLogger("endorank")
    handler.setFormatter(_JsonLines())
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(level.upper())
