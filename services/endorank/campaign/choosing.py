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

KeyPair = tuple[str, str]


@dataclass(frozen=True)
class Chooser:
    """Gathers what a selection strategy needs from the pool, and turns its choice into questions."""

    pool: Pool
    answers: Answers
    scores: StoredScores
    select: Selector

    def questions(self, plan: Plan, number: int, model_id: str | None) -> list[NewQuestion]:
        """A round's questions. Order and sides are random, so that neither tells a rater anything."""
        rng = np.random.default_rng([plan.seed, number, 1])
        pairs = [(Split.TRAINING, pair) for pair in self._training_pairs(plan, number, model_id)]
        pairs += [(Split.TEST, pair) for pair in self._test_pairs(plan, rng)]
        questions = []
        for at in rng.permutation(len(pairs)):
            split, (left, right) = pairs[at]
            if rng.choice([False, True]):
                left, right = right, left
            questions.append(NewQuestion(Kind.PAIR, split, left, right))
        for key in self._frames_to_grade(plan, rng):
            questions.append(NewQuestion(Kind.GRADE, Split.VALIDATION, key))
        return questions

    def _training_pairs(self, plan: Plan, number: int, model_id: str | None) -> list[KeyPair]:
        """The pairs that the plan's strategy picks, by the latest model if it needs one."""
        members = self.pool.members(Split.TRAINING)
        beliefs = None
        if model_id and plan.selection.strategy.needs_model:
            scores = self.scores.cached(model_id, members.keys)
            answered = _rows(members, [(pair.left, pair.right) for pair in self.answers.training_pairs()])
            beliefs = Beliefs(scores.score, scores.uncertainty, scores.features, answered)
        selection = plan.selection if number > 0 else Selection(strategy=plan.first_strategy)
        count = plan.pairs_in_round(number, self.pool.size())
        offer = self._offer(members, Split.TRAINING)
        chosen = self.select(selection, offer, beliefs, count, [plan.seed, number])
        return _keys(members, chosen)

    def _test_pairs(self, plan: Plan, rng: np.random.Generator) -> list[KeyPair]:
        """Random pairs of test frames, as many as the plan still lacks."""
        members = self.pool.members(Split.TEST)
        drawn = len(self.answers.asked(Kind.PAIR, Split.TEST, imported=False))
        lacking = max(plan.test_pairs - drawn, 0)
        return _keys(members, candidate_pairs(self._offer(members, Split.TEST), lacking, rng))

    def _frames_to_grade(self, plan: Plan, rng: np.random.Generator) -> list[str]:
        """Random validation frames, as many as the plan still lacks."""
        members = self.pool.members(Split.VALIDATION)
        asked = {key for key, _ in self.answers.asked(Kind.GRADE, Split.VALIDATION)}
        lacking = max(plan.validation_grades - len(asked), 0)
        shuffled = [members.keys[row] for row in rng.permutation(np.flatnonzero(~members.withdrawn))]
        unasked = [key for key in shuffled if key not in asked]
        return unasked[:lacking]

    def _offer(self, members: Members, split: Split) -> Offer:
        asked = _rows(members, self.answers.asked(Kind.PAIR, split))
        return Offer(members.fingerprints, np.flatnonzero(~members.withdrawn), asked)


def _rows(members: Members, pairs: list[KeyPair]) -> Pairs:
    """Pairs of keys as pairs of positions among the members. Pairs of other frames are left out."""
    row_of = {key: row for row, key in enumerate(members.keys)}
    rows = [(row_of[left], row_of[right]) for left, right in pairs if left in row_of and right in row_of]
    return np.array(rows, np.intp).reshape(-1, 2)


def _keys(members: Members, pairs: Pairs) -> list[KeyPair]:
    return [(members.keys[left], members.keys[right]) for left, right in pairs.tolist()]
