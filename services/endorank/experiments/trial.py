"""One simulated campaign, whose rounds are kept in the object store as they finish."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from endorank.campaign.plan import Plan
from endorank.datasets.dataset import Dataset
from endorank.experiments.own_strategy import OwnStrategy
from endorank.experiments.simulation import RoundResult, simulate
from endorank.platform import Platform
from endorank.ranker.model import Model
from endorank.selection.settings import Strategy
from endorank.settings import Settings
from endorank.store.objects import LAYOUT, Objects


@dataclass(frozen=True)
class Trial:
    """A plan, tried on one fold of a data set with a simulated rater."""

    dataset: Dataset
    fold: int | None
    plan: Plan
    noise: float  # the rater's error per frame, as a standard deviation in grades
    own_strategy: OwnStrategy | None = None  # takes the place of the plan's

    @property
    def strategy(self) -> Strategy | OwnStrategy:
        return self.own_strategy or self.plan.selection.strategy

    def by(self, strategy: Strategy | OwnStrategy) -> "Trial":
        """The same trial with another strategy."""
        if isinstance(strategy, Strategy):
            return replace(self, plan=self.plan.changed(strategy=strategy), own_strategy=None)
        # The pool is scored only for a plan whose strategy needs a model.
        return replace(self, plan=self.plan.changed(strategy=Strategy.UNCERTAINTY), own_strategy=strategy)

    def run(self, settings: Settings) -> Iterator[tuple[RoundResult, Model]]:
        """Run the campaign, and store and yield each round's result.

        It always starts at round 0. Jobs and scores are stored by content, so earlier work is only read.
        """
        with tempfile.TemporaryDirectory(prefix="endorank-") as home:
            with_empty_database = settings.model_copy(update={"home": Path(home), "database_url": None})
            platform = Platform.in_process(with_empty_database)
            if self.own_strategy:
                chooser = replace(platform.campaign.chooser, select=self.own_strategy)
                platform.campaign = replace(platform.campaign, chooser=chooser)
            for result, model in simulate(platform, self.dataset, self.plan, self.noise):
                platform.objects.put(self._name(result.round), result.model_dump_json().encode())
                yield result, model

    def rounds_done(self, objects: Objects) -> int:
        """How many rounds have a stored result, counting from round 0. A finished trial has K + 1."""
        done = 0
        while done <= self.plan.k and objects.exists(self._name(done)):
            done += 1
        return done

    def is_finished(self, objects: Objects) -> bool:
        """Whether every round has a stored result."""
        return self.rounds_done(objects) > self.plan.k

    def results(self, objects: Objects) -> list[RoundResult]:
        """The stored results of a finished trial, from round 0 on."""
        return [
            RoundResult.model_validate_json(objects.get(self._name(number)))
            for number in range(self.plan.k + 1)
        ]

    def describe(self, result: RoundResult) -> str:
        """One line of progress about a round."""
        plan = self.plan
        parts = [f"r = {plan.r:g}"]
        if result.round > 0:  # trials that differ in s or strategy share round 0
            parts = [str(self.strategy), *parts, f"s = {plan.s:g}"]
        if self.fold is not None:
            parts.append(f"fold {self.fold}")
        parts += [f"seed {plan.seed}", f"round {result.round}"]
        outcome = f"{result.comparisons} comparisons, overall accuracy {result.test.overall:.3f}"
        return f"{', '.join(parts)}: {outcome}"

    def _name(self, number: int) -> str:
        """The name under which a round's result is stored, from a hash of all that it depends on.

        No round depends on K, and round 0 not on s or the strategy, so trials that differ in those share it.
        """
        irrelevant = {"k", "s", "selection"} if number == 0 else {"k"}
        plan = self.plan.model_dump_json(exclude=irrelevant)
        if self.own_strategy and number > 0:
            plan += repr(self.own_strategy)
        digest = hashlib.sha256(f"{self.dataset.digest} {plan} {self.noise}".encode()).hexdigest()[:16]
        return f"{LAYOUT}/trials/{digest}/round-{number}.json"
