"""What a sweep's trials show, once they are pooled over folds and seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endorank.experiments.own_strategy import OwnStrategy
from endorank.experiments.simulation import RoundResult
from endorank.experiments.statistics import Accuracies, Estimate, Floats, HeldOut, estimate
from endorank.experiments.trial import Trial
from endorank.ranker.grades import Grade
from endorank.selection.settings import Strategy
from endorank.store.objects import Objects
from endorank.tables import table_text
from endorank.training.metrics import mcnemar


class Arm(NamedTuple):
    """One way of running a campaign, of those that a sweep compares."""

    r: float
    s: float
    strategy: Strategy | OwnStrategy

    def __str__(self) -> str:
        return f"{self.strategy}, r = {self.r:g}, s = {self.s:g}"


@dataclass(frozen=True)
class Run:
    """One round of one trial, which has one fold and one seed."""

    seed: int
    held_out: HeldOut
    result: RoundResult

    @cached_property
    def passes(self) -> Floats:
        """The test frames' score in each dropout pass, [frames, T]."""
        return np.array(self.result.passes)

    @cached_property
    def scores(self) -> Floats:
        """The test frames' scores, [frames]."""
        return self.passes.mean(axis=1)

    @cached_property
    def accuracies(self) -> Accuracies:
        return self.held_out.accuracies(self.scores)


@dataclass(frozen=True)
class Point:
    """A point on a learning curve: an arm after k rounds, with a run for each fold and seed."""

    arm: Arm
    k: int
    runs: list[Run]

    @property
    def percent(self) -> float:
        """The pairs asked for so far, per 100 frames."""
        return self.runs[0].result.percent

    @property
    def comparisons(self) -> int:
        """The mean number of comparisons so far."""
        return round(fmean(run.result.comparisons for run in self.runs))

    @cached_property
    def grades(self) -> list[Grade]:
        """The grades that occur among the test frames, in order."""
        return sorted({grade for run in self.runs for grade in run.held_out.grades})

    @cached_property
    def overall(self) -> Estimate:
        """Pair accuracy, averaged over all pairs of grades."""
        return estimate([run.accuracies.overall for run in self.runs])

    @cached_property
    def neighbouring(self) -> Estimate:
        """Pair accuracy, averaged over adjacent grades."""
        return estimate([run.accuracies.neighbouring for run in self.runs])

    @property
    def spread(self) -> float | None:
        """The standard deviation of overall accuracy between runs; None if there is only one."""
        if len(self.runs) < 2:
            return None
        return stdev(run.result.test.overall for run in self.runs)

    def mean(self, measure: str) -> float | None:
        """The mean of a test metric, such as `kappa` or `1 v 2`, over the runs that have it; else None."""
        values = []
        for run in self.runs:
            metrics = dict(run.result.test) | run.result.test.by_grades
            if metrics.get(measure) is not None:
                values.append(metrics[measure])
        return fmean(values) if values else None

    def gain_over(self, other: "Point") -> Estimate:
        """This point's lead in overall accuracy over another, paired by fold, seed and resample."""
        gains = [
            ours.accuracies.overall - theirs.accuracies.overall
            for ours, theirs in zip(self.runs, other.runs, strict=True)
        ]
        return estimate(gains)

    def mcnemar_against(self, other: "Point") -> float:
        """The p-value of McNemar's test that this point and another order test pairs equally well."""
        return mcnemar(self._disjoint_outcomes(), other._disjoint_outcomes())

    def error_detection(self) -> list[Estimate]:
        """How well uncertainty finds wrongly ordered pairs.

        Returns the AUROC of gap / spread, its lead over the gap alone, and its lead over shuffled spreads.
        """
        aurocs = [run.held_out.error_detection(run.passes) for run in self.runs]
        return [
            estimate([one.gap_over_spread for one in aurocs]),
            estimate([one.gap_over_spread - one.gap for one in aurocs]),
            estimate([one.gap_over_spread - one.gap_over_shuffled_spread for one in aurocs]),
        ]

    def _disjoint_outcomes(self) -> NDArray[np.bool_]:
        """Which disjoint test pairs are in the right order, over all folds.

        Only the first seed is used: the others meet the same pairs, and would count them again.
        """
        first_seed = [run for run in self.runs if run.seed == 0]
        return np.concatenate([run.held_out.disjoint_outcomes(run.scores) for run in first_seed])


Findings = dict[Arm, list[Point]]  # each arm's points, from round 0 on


def gather(trials: Sequence[Trial], objects: Objects) -> Findings:
    """Read finished trials' results, and group them by arm and round."""
    datasets = {trial.fold: trial.dataset for trial in trials}
    held_out = {fold: HeldOut(dataset) for fold, dataset in datasets.items()}

    trials_by_arm: dict[Arm, list[list[Run]]] = defaultdict(list)
    for trial in trials:
        plan = trial.plan
        arm = Arm(plan.r, plan.s, trial.strategy)
        rounds = [Run(plan.seed, held_out[trial.fold], result) for result in trial.results(objects)]
        trials_by_arm[arm].append(rounds)

    findings = {}
    for arm, runs_by_trial in trials_by_arm.items():
        runs_by_round = zip(*runs_by_trial, strict=True)
        findings[arm] = [Point(arm, k, list(runs)) for k, runs in enumerate(runs_by_round)]
    return findings


def cheapest(findings: Findings, target: float) -> Point | None:
    """The point that reaches this overall accuracy with the fewest comparisons, and then the fewest rounds."""
    reaching = [point for points in findings.values() for point in points if point.overall.value >= target]
    return min(reaching, key=lambda point: (point.comparisons, point.k, -point.overall.value), default=None)


def rounds_csv(rounds: Iterable[tuple[Trial, RoundResult]]) -> str:
    """A CSV with a row for each round. Folds can differ in their grades, so some cells may be empty."""
    rows = [_round_cells(trial, result) for trial, result in rounds]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    return table_text(columns, ([row.get(name) for name in columns] for row in rows))


def _round_cells(trial: Trial, result: RoundResult) -> dict[str, object]:
    """One round's row of the CSV, by column name."""
    return {
        "strategy": str(trial.strategy),
        "r": trial.plan.r,
        "s": trial.plan.s,
        "seed": trial.plan.seed,
        "fold": trial.fold,
        "round": result.round,
        "percent": result.percent,
        "comparisons": result.comparisons,
        **result.test.model_dump(exclude={"frames", "by_grades"}),
        "validation_overall": result.validation.overall if result.validation else None,
        **{f"accuracy {grades}": share for grades, share in result.test.by_grades.items()},
        **{f"chosen grade {grade}": count for grade, count in result.chosen_grades.items()},
    }
