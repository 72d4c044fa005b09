"""A grid of simulated campaigns, and what it will cost."""

import time
from collections.abc import Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from endorank.campaign.plan import Plan
from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.experiments.trial import Trial
from endorank.fitting.pairs import pairs_from_grades
from endorank.labelling.messages import PoolSize
from endorank.ranker.card import Card
from endorank.selection.settings import Strategy
from endorank.settings import Settings
from endorank.store.frames import FrameStore
from endorank.store.objects import Objects, open_objects
from endorank.training.recipe import Preset
from endorank.values import Value, setting_name
from endorank.yaml_files import read_yaml

Item = TypeVar("Item")


def _listed(given: object) -> object:
    return given.split(",") if isinstance(given, str) else given if isinstance(given, list) else [given]


Several = Annotated[list[Item], BeforeValidator(_listed), Field(min_length=1)]


class Grid(Value):
    r: Several[Annotated[float, Field(gt=0)]] = Field(default_factory=lambda: [20.0])
    s: Several[float] = Field(default_factory=lambda: [5.0])
    k: Several[Annotated[int, Field(ge=0)]] = Field(default_factory=lambda: [6])
    strategy: Several[Strategy] = Field(default_factory=lambda: [Strategy.RANDOM, Strategy.TRACE])
    seeds: int = Field(3, ge=1)
    fold: Several[int] | None = None
    noise: float = Field(0.0, ge=0)
    plain_images: bool = False
    preset: Preset = Preset.FAST
    changes: dict[str, Any] = Field(default_factory=dict, alias="set")
    target: float | None = Field(None, gt=0, le=1)
    out: Annotated[str, BeforeValidator(str)] = ""  # a folder, or s3://BUCKET

    @model_validator(mode="after")
    def _leaves_its_axes_alone(self) -> Self:
        if overruled := sorted(self.changes.keys() & {"r", "s", "k", "strategy", "seed", "seeds", "fold"}):
            raise ValueError(f"{overruled[0]} is what the sweep varies, so give it outside `set`")
        return self

    def with_changes(self, changes: Mapping[str, str]) -> "Grid":
        """The grid, with more changes to its plans."""
        return Grid.model_validate(self.model_dump(by_alias=True) | {"set": self.changes | dict(changes)})

    def plans(self) -> list[Plan]:
        """Only the largest K is run."""
        base = Plan(recipe=self.preset.recipe).changed(**self.changes)
        axes = (dict.fromkeys(axis) for axis in (range(self.seeds), self.r, self.s, self.strategy))
        return [
            base.changed(seed=seed, r=r, s=s, strategy=strategy, k=max(self.k))
            for seed, r, s, strategy in product(*axes)
        ]

    def trials(self, datasets: Mapping[int | None, Dataset]) -> list[Trial]:
        return [
            Trial(dataset, fold, plan, self.noise)
            for fold, dataset in datasets.items()
            for plan in self.plans()
        ]


def read_grid_file(file: Path) -> dict[str, object]:
    given = read_yaml(file, example="r: [10, 20]")
    if not given:
        raise InvalidInput(f"{file} is empty; it must hold lines such as `r: [10, 20]`")
    fields = {setting_name(name): value for name, value in given.items()}
    if len(fields) < len(given):
        raise InvalidInput(f"{file} has a setting twice, in two spellings")
    return fields


def first_rounds(trials: Sequence[Trial]) -> list[Trial]:
    """One trial for each round 0, which trials that differ only in s or strategy share."""
    shared = {(trial.fold, trial.plan.seed, trial.plan.r): trial for trial in trials}
    return [
        Trial(trial.dataset, trial.fold, trial.plan.changed(k=0), trial.noise) for trial in shared.values()
    ]


class Work(NamedTuple):
    models: int
    steps: int
    frames_scored: int


def work_left(trials: Sequence[Trial], objects: Objects) -> Work:
    rounds = [(trial, 0) for trial in first_rounds(trials) if not trial.rounds_done(objects)]
    rounds += [
        (trial, number)
        for trial in trials
        for number in range(max(trial.rounds_done(objects), 1), trial.plan.k + 1)
    ]
    steps = frames = 0
    for trial, number in rounds:
        plan, size = trial.plan, PoolSize(**{split: len(trial.dataset.graded(split)) for split in Split})
        pairs = sum(plan.pairs_in_round(earlier, size) for earlier in range(number + 1))
        steps += plan.recipe.steps(pairs, warm=bool(number and plan.recipe.warm_epochs))
        frames += (
            size.validation
            + size.test
            + (size.training if number and plan.selection.strategy.needs_model else 0)
        )
    return Work(len(rounds), steps, frames)


def seconds_for(work: Work, trial: Trial, settings: Settings) -> float:
    """On this machine, from timing a few steps and frames of the real thing."""
    from endorank.ranker.weights import pretrained  # these three import torch
    from endorank.scoring.loaded import LoadedModel
    from endorank.training.loop import Training

    recipe, frames = trial.plan.recipe, FrameStore(open_objects(settings))
    ranker, pairs = (
        pretrained(Card(network=recipe.network), settings.weights),
        pairs_from_grades(trial.dataset, 100, 0),
    )
    steps = iter(Training(ranker, pairs, frames.pixels, recipe.changed(min_steps=3), seed=0))
    next(steps)
    began = time.monotonic()
    list(islice(steps, 2))
    trained = time.monotonic()
    scored = len(LoadedModel(ranker)(frames.pixels(pair.left) for pair in pairs[:8]))
    return work.steps * (trained - began) / 2 + work.frames_scored * (time.monotonic() - trained) / scored


def work_settings(out: str) -> Settings:
    """Settings whose object store is where a simulation or a sweep keeps its work."""
    if not out:
        raise InvalidInput("name a folder for the results with --out")
    if not out.startswith("s3://"):
        return Settings(s3_url=None, objects_folder=Path(out, "work"))
    bucket = out.removeprefix("s3://").rstrip("/")
    configured = Settings()
    if not configured.s3_url or "/" in bucket or bucket == configured.s3_bucket:
        raise InvalidInput(
            "--out s3://BUCKET needs ENDORANK_S3_URL, and a whole bucket that is not the service's"
        )
    return Settings(s3_bucket=bucket)
