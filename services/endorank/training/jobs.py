"""Training jobs in the object store, where any process can follow, cancel or resume them."""

import hashlib
from collections.abc import Iterable
from typing import Protocol, Self

from pydantic import Field, model_validator

from endorank.errors import Damaged, InvalidInput, NotFound
from endorank.store.objects import LAYOUT, Objects, get_by_hash, sealed, unsealed
from endorank.training.pairs import LabelledPair
from endorank.training.progress import Progress
from endorank.training.recipe import Recipe
from endorank.values import Value

_JOBS = f"{LAYOUT}/jobs/"
_CHECKPOINT = "checkpoint.safetensors"


class Job(Value):
    """Everything that decides the weights. Its hash is its id, so no job is ever run twice."""

    pairs: list[LabelledPair]
    recipe: Recipe
    seed: int
    plain_images: bool
    start_model_id: str | None = None  # else the backbone's pretrained weights
    # For the gate: usable frames beside those of the pairs, and the reason for each unusable one.
    usable: list[str] = Field(default_factory=list)
    unusable: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_teach(self) -> Self:
        if all(pair.is_tie for pair in self.pairs):
            raise InvalidInput("training needs at least one pair in which one frame is worse")
        return self

    @property
    def wants_gate(self) -> bool:
        return self.recipe.gate_views > 0 and self.recipe.network.can_have_gate and not self.plain_images

    @property
    def keys(self) -> set[str]:
        """All frames that the model learns from."""
        compared = {key for pair in self.pairs for key in (pair.left, pair.right)}
        return compared.union(self.usable, self.unusable)


class Trainer(Protocol):
    """Runs a stored job to its end, here or elsewhere, and returns the id of its model."""

    def __call__(self, job_id: str) -> str: ...


class Jobs:
    """Keeps each job's parts under its id: the job, its progress, its checkpoint and its model's id."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    def submit(self, job: Job) -> str:
        """Store a job, or take back its cancellation, and return its id."""
        encoded = job.model_dump_json().encode()
        job_id = hashlib.sha256(encoded).hexdigest()[:16]
        self.write(job_id, "job.json", encoded)
        self.discard(job_id, "cancelled")
        return job_id

    def job(self, job_id: str) -> Job:
        return Job.model_validate_json(get_by_hash(self._objects, f"{_JOBS}{job_id}/job.json", sha256=job_id))

    def progress(self, job_id: str) -> Progress:
        return Progress.model_validate_json(self.read(job_id, "progress.json") or "{}")

    def model_id(self, job_id: str) -> str | None:
        """The id of the job's model, once it is trained."""
        stored = self.read(job_id, "model")
        return stored.decode() if stored else None

    def cancel(self, job_id: str) -> None:
        self.write(job_id, "cancelled", b"yes")

    def is_cancelled(self, job_id: str) -> bool:
        return self.read(job_id, "cancelled") is not None

    def forget(self, keys: Iterable[str]) -> None:
        """Remove each job that learns from one of these frames."""
        keys = set(keys)
        job_ids = [name.split("/")[-2] for name in self._objects.names(_JOBS) if name.endswith("/job.json")]
        for job_id in job_ids:
            if self._may_hold(job_id, keys):
                self.cancel(job_id)
                self.discard_checkpoint(job_id)
                self.discard(job_id, "job.json")

    def _may_hold(self, job_id: str, keys: set[str]) -> bool:
        try:
            return bool(keys & self.job(job_id).keys)
        except NotFound:  # another deletion was first
            return False
        except Damaged:
            return True

    def checkpoint(self, job_id: str) -> bytes | None:
        """The last checkpoint. None if there is none, or if it is damaged: training then starts again."""
        return unsealed(self.read(job_id, _CHECKPOINT) or b"")

    def save_checkpoint(self, job_id: str, checkpoint: bytes) -> None:
        self.write(job_id, _CHECKPOINT, sealed(checkpoint))

    def discard_checkpoint(self, job_id: str) -> None:
        self.discard(job_id, _CHECKPOINT)

    def read(self, job_id: str, part: str) -> bytes | None:
        try:
            return self._objects.get(f"{_JOBS}{job_id}/{part}")
        except NotFound:
            return None

    def write(self, job_id: str, part: str, data: bytes) -> None:
        self._objects.put(f"{_JOBS}{job_id}/{part}", data)

    def discard(self, job_id: str, part: str) -> None:
        self._objects.delete(f"{_JOBS}{job_id}/{part}")
