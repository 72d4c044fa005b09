"""One worker's part in a job: from its last checkpoint to a published model."""

import time
from statistics import fmean

import torch.distributed as distributed

from endorank.errors import NotReady
from endorank.ranker.card import Card, Preprocessing
from endorank.ranker.model import ModelStore
from endorank.ranker.weights import pack, pretrained, unpack
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.training.jobs import Jobs, Progress
from endorank.training.loop import Training

REPORT_SECONDS = 1.0
_CHECKPOINT = "checkpoint.safetensors"


def run_job(job_id: str, settings: Settings) -> str:
    """The id of the job's model. In a process group, every worker calls this and the first one writes."""
    objects = open_objects(settings)
    jobs, models = Jobs(objects), ModelStore(objects)
    if model_id := jobs.model_id(job_id):
        return model_id
    job = jobs.job(job_id)
    card = Card(
        network=job.recipe.network,
        preprocessing=Preprocessing(plain_images=job.plain_images),
        mask_seed=job.seed,
    )
    ranker = (
        unpack(models.get(job.start_model_id)) if job.start_model_id else pretrained(card, settings.weights)
    )
    training = Training(
        ranker, job.pairs, FrameStore(objects).pixels, job.recipe, job.seed, warm=bool(job.start_model_id)
    )
    if checkpoint := jobs.read(job_id, _CHECKPOINT):
        training.resume(checkpoint)

    leader = not distributed.is_initialized() or distributed.get_rank() == 0
    reported = saved = time.monotonic()
    losses, cancelled = [], [False]
    for loss in training:
        losses.append(loss)
        if leader and (time.monotonic() - reported > REPORT_SECONDS or training.step == training.steps):
            progress = Progress(step=training.step, steps=training.steps, loss=fmean(losses[-20:]))
            jobs.write(job_id, "progress.json", progress.model_dump_json().encode())
            reported, cancelled = time.monotonic(), [jobs.is_cancelled(job_id)]
        if distributed.is_initialized():
            distributed.broadcast_object_list(cancelled)
        if cancelled[0]:
            raise NotReady("training was cancelled")
        if leader and time.monotonic() - saved > settings.checkpoint_seconds:
            jobs.write(job_id, _CHECKPOINT, training.checkpoint())
            saved = time.monotonic()
    if not leader:
        return ""

    provenance = job.model_dump(mode="json", exclude={"pairs"}) | {"job_id": job_id, "pairs": len(job.pairs)}
    model_id = models.put(pack(training.finish()).amended(calibration=None, provenance=provenance))
    jobs.write(job_id, "model", model_id.encode())
    jobs.discard(job_id, _CHECKPOINT)
    return model_id
