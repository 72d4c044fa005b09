"""One worker's part in a job: from its last checkpoint to a published model."""

import time
from collections import deque
from statistics import fmean

import torch.distributed as distributed

from endorank.errors import NotReady
from endorank.ranker.card import Card, Preprocessing
from endorank.ranker.model import ModelStore
from endorank.ranker.ranker import Ranker
from endorank.ranker.weights import pack, pretrained, unpack
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.training.gate import fit_gate
from endorank.training.jobs import Job, Jobs
from endorank.training.loop import Training
from endorank.training.progress import Progress

REPORT_SECONDS = 1.0
_RECENT_STEPS = 20  # over which the reported loss is averaged


def run_job(job_id: str, settings: Settings) -> str:
    """Train a job's model, from its checkpoint if it has one, then store the model and return its id.

    In a process group every worker calls this. Only the leader writes, and the others return no id.
    """
    objects = open_objects(settings)
    jobs = Jobs(objects)
    models = ModelStore(objects)
    if model_id := jobs.model_id(job_id):
        return model_id

    job = jobs.job(job_id)
    ranker = _starting_ranker(job, models, settings)
    pixels = FrameStore(objects).pixels
    training = Training(ranker, job.pairs, pixels, job.recipe, job.seed, warm=bool(job.start_model_id))
    if checkpoint := jobs.checkpoint(job_id):
        training.resume(checkpoint)
    _train(training, jobs, job_id, settings.checkpoint_seconds)
    if not _is_leader():
        return ""

    ranker = training.finish()
    if job.wants_gate:
        usable = job.keys - job.unusable.keys()
        ranker.set_gate(fit_gate(ranker, usable, job.unusable, pixels, job.recipe.gate_views, job.seed))

    provenance = job.model_dump(mode="json", exclude={"pairs", "usable", "unusable"})
    provenance |= {"job_id": job_id, "pairs": len(job.pairs)}
    # A calibration that came with the starting model does not fit the new weights.
    model = pack(ranker).amended(calibration=None, provenance=provenance)
    model_id = models.put(model)
    jobs.write(job_id, "model", model_id.encode())
    jobs.discard_checkpoint(job_id)
    return model_id


def _starting_ranker(job: Job, models: ModelStore, settings: Settings) -> Ranker:
    """The model that the job starts from, or else a new ranker on pretrained weights."""
    if job.start_model_id:
        ranker = unpack(models.get(job.start_model_id))
        ranker.set_gate(None)  # it will not fit the new weights
        return ranker
    card = Card(
        network=job.recipe.network,
        preprocessing=Preprocessing(plain_images=job.plain_images),
        mask_seed=job.seed,
    )
    return pretrained(card, settings.weights)


def _train(training: Training, jobs: Jobs, job_id: str, checkpoint_seconds: float) -> None:
    """Take the remaining steps. Meanwhile the leader reports progress, looks for a cancellation and saves."""
    leader = _is_leader()
    reported_at = time.monotonic()
    saved_at = time.monotonic()
    recent_losses: deque[float] = deque(maxlen=_RECENT_STEPS)
    for loss in training:
        recent_losses.append(loss)
        cancelled = False
        report_is_due = time.monotonic() - reported_at > REPORT_SECONDS or training.step == training.steps
        if leader and report_is_due:
            progress = Progress(step=training.step, steps=training.steps, loss=fmean(recent_losses))
            jobs.write(job_id, "progress.json", progress.model_dump_json().encode())
            reported_at = time.monotonic()
            cancelled = jobs.is_cancelled(job_id)
        if _from_leader(cancelled):
            raise NotReady("training was cancelled")
        if leader and time.monotonic() - saved_at > checkpoint_seconds:
            jobs.save_checkpoint(job_id, training.checkpoint())
            saved_at = time.monotonic()


def _is_leader() -> bool:
    """Whether this is the first worker of a process group, or the only one."""
    return not distributed.is_initialized() or distributed.get_rank() == 0


def _from_leader(value: bool) -> bool:
    """The leader's value, in every worker, so that all of them stop at the same step."""
    message = [value]
    if distributed.is_initialized():
        distributed.broadcast_object_list(message)
    return message[0]
