"""What the demo streams, and the campaign that it leaves open."""

from endorank.access.users import FIRST_ADMIN
from endorank.campaign.plan import Plan, Unit
from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.experiments.synthetic import jpeg, withdrawal
from endorank.frames.capture import Capture
from endorank.labelling.admission import Candidate
from endorank.platform import Platform
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import open_objects
from endorank.training.recipe import Recipe

STUDY_FRAMES = 120
FPS = 5


def held_out_study(dataset: Dataset, settings: Settings) -> list[Capture]:
    """Frames of a data set that the model has not trained on."""
    frames = FrameStore(open_objects(settings))
    unseen = dataset.samples[Split.TEST] or dataset.samples[Split.VALIDATION]
    return [Capture(index=index, image=frames.png(sample.key)) for index, sample in enumerate(unseen)]


def drawn_study() -> list[Capture]:
    """A synthetic video."""
    frames = enumerate(withdrawal(STUDY_FRAMES))
    return [Capture(index=index, image=jpeg(frame), time_seconds=index / FPS) for index, frame in frames]


def start_short_campaign(dataset: Dataset, recipe: Recipe, settings: Settings) -> None:
    """Pool a data set, and start a campaign whose first round one person can answer in a few minutes."""
    platform = Platform.in_process(settings)
    candidates = [
        Candidate(sample.key, sample.fingerprint, platform.digests.patient(sample.group), split)
        for split, samples in dataset.samples.items()
        for sample in samples
    ]
    platform.pool.add(candidates, dataset.plain, cap=None, by=FIRST_ADMIN.name)
    plan = Plan(r=30, s=15, unit=Unit.PAIRS, recipe=recipe, test_pairs=15, validation_grades=12)
    platform.campaign.start(plan, FIRST_ADMIN.name)
