"""The questions of one round: pairs to learn from, and the few that test and calibrate."""

from dataclasses import dataclass

import numpy as np

from endorank.campaign.plan import Plan
from endorank.datasets.entry import Split
from endorank.labelling.answers import Answers
from endorank.labelling.messages import Kind
from endorank.labelling.pool import Members, Pool
from endorank.labelling.questions import NewQuestion
from endorank.scoring.stored import StoredScores
from endorank.selection.pairing import Offer, Pairs, candidate_pairs
from endorank.selection.settings import Selection
from endorank.selection.strategies import Beliefs, Selector


@dataclass(frozen=True)
class Chooser:
    pool: Pool
    answers: Answers
    scores: StoredScores
    select: Selector

    def questions(self, plan: Plan, number: int, model_id: str | None) -> list[NewQuestion]:
        """Order and sides are random, so that neither tells a rater anything."""
        rng = np.random.default_rng([plan.seed, number, 1])
        pairs = [(Split.TRAINING, pair) for pair in self._training_pairs(plan, number, model_id)]
        pairs += [(Split.TEST, pair) for pair in self._test_pairs(plan, rng)]
        shuffled = (pairs[at] for at in rng.permutation(len(pairs)))
        return [
            *(NewQuestion(Kind.PAIR, split, *pair[:: rng.choice([1, -1])]) for split, pair in shuffled),
            *(NewQuestion(Kind.GRADE, Split.VALIDATION, key) for key in self._frames_to_grade(plan, rng)),
        ]

    def _training_pairs(self, plan: Plan, number: int, model_id: str | None) -> list[list[str]]:
        members, beliefs = self.pool.members(Split.TRAINING), None
        if model_id and plan.selection.strategy.needs_model:
            scores = self.scores.cached(model_id, members.keys)
            answered = _rows(members, [pair[:2] for pair in self.answers.training_pairs()])
            beliefs = Beliefs(scores.score, scores.uncertainty, scores.features, answered)
        selection = plan.selection if number else Selection(strategy=plan.first_strategy)
        count = plan.pairs_in_round(number, self.pool.size())
        chosen = self.select(
            selection, self._offer(members, Split.TRAINING), beliefs, count, [plan.seed, number]
        )
        return _keys(members, chosen)

    def _test_pairs(self, plan: Plan, rng: np.random.Generator) -> list[list[str]]:
        members = self.pool.members(Split.TEST)
        drawn = len(self.answers.asked(Kind.PAIR, Split.TEST, imported=False))
        return _keys(
            members, candidate_pairs(self._offer(members, Split.TEST), max(plan.test_pairs - drawn, 0), rng)
        )

    def _frames_to_grade(self, plan: Plan, rng: np.random.Generator) -> list[str]:
        members = self.pool.members(Split.VALIDATION)
        asked = {key for key, _ in self.answers.asked(Kind.GRADE, Split.VALIDATION)}
        keys = [members.keys[row] for row in rng.permutation(np.flatnonzero(~members.withdrawn))]
        return [key for key in keys if key not in asked][: max(plan.validation_grades - len(asked), 0)]

    def _offer(self, members: Members, split: Split) -> Offer:
        asked = _rows(members, self.answers.asked(Kind.PAIR, split))
        return Offer(members.fingerprints, np.flatnonzero(~members.withdrawn), asked)


def _rows(members: Members, pairs: list[tuple[str, str]]) -> Pairs:
    row_of = {key: row for row, key in enumerate(members.keys)}
    return np.array(
        [(row_of[a], row_of[b]) for a, b in pairs if a in row_of and b in row_of], np.intp
    ).reshape(-1, 2)


def _keys(members: Members, pairs: Pairs) -> list[list[str]]:
    return [[members.keys[row] for row in pair] for pair in pairs.tolist()]
