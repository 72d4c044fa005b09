"""One simulated campaign, whose rounds are kept in the object store as they finish."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from endorank.campaign.values import Plan
from endorank.datasets.dataset import Dataset
from endorank.experiments.simulation import RoundResult, simulate
from endorank.platform import Platform
from endorank.ranker.model import Model
from endorank.settings import Settings
from endorank.store.objects import LAYOUT, Objects


@dataclass(frozen=True)
class Trial:
    dataset: Dataset
    fold: int | None
    plan: Plan
    noise: float

    def run(self, settings: Settings) -> Iterator[tuple[RoundResult, Model]]:
        """Always from round 0. Jobs and scores are stored by content, so what was done before is only read."""
        with tempfile.TemporaryDirectory(prefix="endorank-") as home:
            platform = Platform.in_process(
                settings.model_copy(update={"home": Path(home), "database_url": None})
            )
            for result, model in simulate(platform, self.dataset, self.plan, self.noise):
                platform.objects.put(self._name(result.round), result.model_dump_json().encode())
                yield result, model

    def rounds_done(self, objects: Objects) -> int:
        return next(
            (number for number in range(self.plan.k + 1) if not objects.exists(self._name(number))),
            self.plan.k + 1,
        )

    def results(self, objects: Objects) -> list[RoundResult]:
        return [
            RoundResult.model_validate_json(objects.get(self._name(number)))
            for number in range(self.plan.k + 1)
        ]

    def describe(self, result: RoundResult) -> str:
        plan, fold = self.plan, "" if self.fold is None else f", fold {self.fold}"
        arm = (
            f"{plan.selection.strategy}, r = {plan.r:g}, s = {plan.s:g}"
            if result.round
            else f"r = {plan.r:g}"
        )
        return (
            f"{arm}{fold}, seed {plan.seed}, round {result.round}: "
            f"{result.comparisons} comparisons, overall accuracy {result.test.overall:.3f}"
        )

    def _name(self, number: int) -> str:
        """K is no part of it, so a smaller K is a prefix of a larger one; nor is what round 0 does not use."""
        plan = self.plan.model_dump_json(exclude={"k"} if number else {"k", "s", "selection"})
        digest = hashlib.sha256(f"{self.dataset.digest} {plan} {self.noise}".encode()).hexdigest()[:16]
        return f"{LAYOUT}/trials/{digest}/round-{number}.json"
