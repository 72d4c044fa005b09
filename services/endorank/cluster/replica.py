"""What every replica does first."""

import gc
import sys

from ray.util.metrics import Counter, Gauge, Histogram

from endorank import telemetry
from endorank.allocator import keep_freed_memory
from endorank.settings import Settings

_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60]


def prepare_replica() -> Settings:
    """Set up logs and metrics, and return the settings.

    Those come from the replica's own environment, so that no secret travels through Ray.
    """
    settings = Settings()
    # By default the collector walks the whole heap several times for one long study, doubling its cost.
    gc.set_threshold(100_000)
    keep_freed_memory()
    # A frame passes through several threads, and by default each may wait 5 ms for the interpreter.
    sys.setswitchinterval(0.001)
    telemetry.log_as_json(settings.log_level)
    metrics: dict[str, Counter | Gauge | Histogram] = {
        "frames": Counter("endorank_frames", "Frames acknowledged", ("outcome", "model")),
        "calls": Counter("endorank_calls", "gRPC calls ended", ("method", "code")),
        "call_seconds": Histogram("endorank_call_seconds", "Length of a call", _SECONDS, ("method",)),
        "frame_seconds": Histogram("endorank_frame_seconds", "To clean, score and store a frame", _SECONDS),
        "batch_size": Histogram("endorank_batch_size", "Frames in a batch", [2**n for n in range(9)]),
        "queued_frames": Gauge("endorank_queued_frames", "Frames that wait for the model"),
        "storage_full": Gauge("endorank_storage_full", "1 while new frames are refused for lack of room"),
        "served_model": Gauge("endorank_served_model", "1 for the model that new studies get", ("model",)),
    }

    def export(name: str, value: float, labels: dict[str, str]) -> None:
        match metrics[name]:
            case Counter() as counter:
                counter.inc(value, labels)
            case Gauge() as gauge:
                gauge.set(value, labels)
            case Histogram() as histogram:
                histogram.observe(value, labels)

    telemetry.sinks[:] = [export]
    return settings
