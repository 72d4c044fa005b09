"""What a sweep's trials show, once they are pooled over folds and seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from endorank.experiments.simulation import RoundResult
from endorank.experiments.statistics import Estimate, Floats, HeldOut, estimate
from endorank.experiments.trial import Trial
from endorank.selection.settings import Strategy
from endorank.store.objects import Objects
from endorank.tables import table_text
from endorank.training.metrics import mcnemar


class Arm(NamedTuple):
    r: float
    s: float
    strategy: Strategy

    def __str__(self) -> str:
        return f"{self.strategy}, r = {self.r:g}, s = {self.s:g}"


@dataclass(frozen=True)
class Run:
    seed: int
    held_out: HeldOut
    result: RoundResult

    @cached_property
    def passes(self) -> Floats:
        return np.array(self.result.passes)

    @cached_property
    def accuracies(self) -> Floats:
        return self.held_out.accuracies(self.passes.mean(axis=1))


@dataclass(frozen=True)
class Point:
    """An arm after k rounds, in each fold and seed."""

    arm: Arm
    k: int
    runs: list[Run]

    @property
    def percent(self) -> float:
        return self.runs[0].result.percent

    @property
    def comparisons(self) -> int:
        return round(fmean(run.result.comparisons for run in self.runs))

    @cached_property
    def overall(self) -> Estimate:
        return estimate([run.accuracies[0] for run in self.runs])

    @cached_property
    def neighbouring(self) -> Estimate:
        return estimate([run.accuracies[1] for run in self.runs])

    @property
    def spread(self) -> float | None:
        return stdev(run.result.test.overall for run in self.runs) if len(self.runs) > 1 else None

    def mean(self, measure: str) -> float | None:
        """Of a field of the test metrics, or of a pair of grades such as `1 v 2`."""
        found = (
            run.result.test.by_grades.get(measure, getattr(run.result.test, measure, None))
            for run in self.runs
        )
        return fmean(known) if (known := [value for value in found if value is not None]) else None

    def gain_over(self, other: "Point") -> Estimate:
        return estimate(
            [
                ours.accuracies[0] - theirs.accuracies[0]
                for ours, theirs in zip(self.runs, other.runs, strict=True)
            ]
        )

    def mcnemar_against(self, other: "Point") -> float:
        """With the first seed only: the others meet the same pairs, and would count them again."""
        ours, theirs = (
            np.concatenate(
                [
                    run.held_out.disjoint_outcomes(run.passes.mean(axis=1))
                    for run in point.runs
                    if run.seed == 0
                ]
            )
            for point in (self, other)
        )
        return mcnemar(ours, theirs)

    def error_detection(self) -> list[Estimate]:
        """AUROC of gap / spread; then its lead over the gap alone, and over shuffled spreads."""
        runs = [run.held_out.error_detection(run.passes) for run in self.runs]
        return [
            estimate([run[0] for run in runs]),
            *(estimate([run[0] - run[rival] for run in runs]) for rival in (1, 2)),
        ]


Findings = dict[Arm, list[Point]]


def gather(trials: Sequence[Trial], objects: Objects) -> Findings:
    held_out = {
        fold: HeldOut(dataset) for fold, dataset in {trial.fold: trial.dataset for trial in trials}.items()
    }
    runs: dict[Arm, list[list[Run]]] = defaultdict(list)
    for trial in trials:
        arm = Arm(trial.plan.r, trial.plan.s, trial.plan.selection.strategy)
        runs[arm].append(
            [Run(trial.plan.seed, held_out[trial.fold], result) for result in trial.results(objects)]
        )
    return {
        arm: [Point(arm, k, list(alike)) for k, alike in enumerate(zip(*each, strict=True))]
        for arm, each in runs.items()
    }


def cheapest(findings: Findings, target: float) -> Point | None:
    reaching = [point for points in findings.values() for point in points if point.overall.value >= target]
    return min(reaching, key=lambda point: (point.comparisons, point.k, -point.overall.value), default=None)


def rounds_csv(rounds: Iterable[tuple[Trial, RoundResult]]) -> str:
    rows = [
        {
            "strategy": trial.plan.selection.strategy,
            "r": trial.plan.r,
            "s": trial.plan.s,
            "seed": trial.plan.seed,
            "fold": trial.fold,
        }
        | result.model_dump(include={"round", "percent", "comparisons"})
        | result.test.model_dump(exclude={"frames", "by_grades"})
        | {"validation_overall": result.validation and result.validation.overall}
        | {f"accuracy {grades}": share for grades, share in result.test.by_grades.items()}
        | {f"chosen grade {grade}": count for grade, count in result.chosen_grades.items()}
        for trial, result in rounds
    ]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return table_text(columns, ([row.get(name) for name in columns] for row in rows))
