"""A grid of simulated campaigns, and what it will cost."""

import time
from collections.abc import Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from endorank.campaign.plan import Plan
from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.experiments.own_strategy import OwnStrategy, strategy_named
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

_TIMED_STEPS = 2
_TIMED_FRAMES = 8


def _listed(given: object) -> object:
    """An axis as a list. It may be given as one, as text with commas, or as a single value."""
    if isinstance(given, str):
        return given.split(",")
    return given if isinstance(given, list) else [given]


Several = Annotated[list[Item], BeforeValidator(_listed), Field(min_length=1)]
AnyStrategy = Annotated[Strategy | OwnStrategy, PlainValidator(strategy_named)]

_USUAL_STRATEGIES: tuple[AnyStrategy, ...] = (Strategy.RANDOM, Strategy.TRACE)


class Grid(Value):
    """A sweep's settings: the values of each axis, and what all its trials share."""

    r: Several[Annotated[float, Field(gt=0)]] = Field(default_factory=lambda: [20.0])
    s: Several[float] = Field(default_factory=lambda: [5.0])
    k: Several[Annotated[int, Field(ge=0)]] = Field(default_factory=lambda: [6])
    strategy: Several[AnyStrategy] = Field(default_factory=lambda: list(_USUAL_STRATEGIES))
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
        overruled = sorted(self.changes.keys() & {"r", "s", "k", "strategy", "seed", "seeds", "fold"})
        if overruled:
            raise ValueError(f"{overruled[0]} is what the sweep varies, so give it outside `set`")
        return self

    def with_changes(self, changes: Mapping[str, str]) -> "Grid":
        """The grid, with more changes to its plans."""
        fields = dict(self)
        fields["set"] = fields.pop("changes") | dict(changes)
        return Grid.model_validate(fields)

    def plans(self) -> list[Plan]:
        """A plan for each seed, r and s. Only the largest K is run, since it passes the others."""
        base = Plan(recipe=self.preset.recipe_for(self.plain_images)).changed(**self.changes)
        axes = [range(self.seeds), self.r, self.s]
        without_repeats = [dict.fromkeys(axis) for axis in axes]
        return [base.changed(seed=seed, r=r, s=s, k=max(self.k)) for seed, r, s in product(*without_repeats)]

    def trials(self, datasets: Mapping[int | None, Dataset]) -> list[Trial]:
        return [
            Trial(dataset, fold, plan, self.noise).by(strategy)
            for fold, dataset in datasets.items()
            for plan in self.plans()
            for strategy in dict.fromkeys(self.strategy)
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
    """What a sweep has yet to compute."""

    models: int
    steps: int
    frames_scored: int


def work_left(trials: Sequence[Trial], objects: Objects) -> Work:
    """The work of all rounds that have no stored result. A round 0 that trials share counts once."""
    rounds = [(trial, 0) for trial in first_rounds(trials) if not trial.rounds_done(objects)]
    for trial in trials:
        first_left = max(trial.rounds_done(objects), 1)
        rounds += [(trial, number) for number in range(first_left, trial.plan.k + 1)]

    steps = 0
    frames = 0
    for trial, number in rounds:
        plan = trial.plan
        size = PoolSize(**{split: len(trial.dataset.graded(split)) for split in Split})
        pairs = sum(plan.pairs_in_round(earlier, size) for earlier in range(number + 1))
        steps += plan.recipe.steps(pairs, warm=number > 0 and bool(plan.recipe.warm_epochs))
        frames += size.validation + size.test
        if number > 0 and plan.selection.strategy.needs_model:
            frames += size.training
    return Work(len(rounds), steps, frames)


def seconds_for(work: Work, trial: Trial, settings: Settings) -> float:
    """Estimate how long the work takes on this machine, by timing a few real steps and frames."""
    from endorank.ranker.weights import pretrained  # these three import torch
    from endorank.scoring.loaded import LoadedModel
    from endorank.training.loop import Training

    recipe = trial.plan.recipe
    frames = FrameStore(open_objects(settings))
    ranker = pretrained(Card(network=recipe.network), settings.weights)
    pairs = pairs_from_grades(trial.dataset, percent=100, seed=0)

    steps = iter(Training(ranker, pairs, frames.pixels, recipe.changed(min_steps=1 + _TIMED_STEPS), seed=0))
    next(steps)  # the first is slower than the rest
    began = time.monotonic()
    list(islice(steps, _TIMED_STEPS))
    step_seconds = (time.monotonic() - began) / _TIMED_STEPS

    began = time.monotonic()
    scores = LoadedModel(ranker)(frames.pixels(pair.left) for pair in pairs[:_TIMED_FRAMES])
    frame_seconds = (time.monotonic() - began) / len(scores)
    return work.steps * step_seconds + work.frames_scored * frame_seconds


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
