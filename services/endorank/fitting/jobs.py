"""A training job for a data set."""

from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.training.jobs import Job
from endorank.training.pairs import LabelledPair
from endorank.training.recipe import Recipe


def job_for(
    dataset: Dataset, pairs: list[LabelledPair], recipe: Recipe, seed: int, start_model_id: str | None = None
) -> Job:
    """A job that learns the order from these pairs, and its gate from all training frames."""
    return Job(
        pairs=pairs,
        recipe=recipe,
        seed=seed,
        plain_images=dataset.plain,
        start_model_id=start_model_id,
        usable=[sample.key for sample in dataset.samples[Split.TRAINING]],
        unusable={sample.key: sample.unusable for sample in dataset.unusable[Split.TRAINING]},
    )
