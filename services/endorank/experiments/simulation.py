"""A live campaign's own rounds, in one process, with a simulated rater who answers from the grades."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from endorank.campaign.plan import Plan
from endorank.campaign.status import campaign_status
from endorank.datasets.dataset import Dataset
from endorank.datasets.entry import Split
from endorank.errors import InvalidInput, NotReady
from endorank.fitting.assessment import assess
from endorank.fitting.pairs import verdict_from
from endorank.labelling.admission import Candidate
from endorank.labelling.messages import Answer, Kind, Verdict
from endorank.labelling.queue import MAX_LEASED, Queue
from endorank.platform import Platform
from endorank.ranker.model import Model
from endorank.training.metrics import Metrics
from endorank.values import Value

RATER = "simulated"
SMALLEST_SEEN_GAP = 0.25  # in grades


class RoundResult(Value):
    """What one simulated round asked, and how its model did."""

    round: int
    percent: float
    comparisons: int  # distinct ones, so far
    model_id: str
    validation: Metrics | None
    test: Metrics
    chosen_grades: dict[str, int]  # of the frames in this round's pairs
    passes: list[list[float]] = Field(repr=False)  # [test frames, T]


@dataclass(frozen=True)
class SimulatedRater:
    """Sees each frame's grade plus fresh Gaussian noise, and calls a gap under a quarter level the same."""

    grades: dict[str, float]
    noise: float
    seed: int

    def compare(self, left: str, right: str) -> Answer:
        # Seeded by the pair, so that every strategy gets the same answer to the same question.
        digest = hashlib.sha256("".join(sorted([left, right])).encode()).digest()
        error = np.random.default_rng([self.seed, *digest[:8]]).normal(0, self.noise * 2**0.5)
        gap = self.grades[left] - self.grades[right] + (error if left < right else -error)
        if abs(gap) < SMALLEST_SEEN_GAP:
            return Answer(verdict=Verdict.SAME)
        return Answer(verdict=verdict_from(gap, 0))


def simulate(
    platform: Platform, dataset: Dataset, plan: Plan, noise: float = 0.0
) -> Iterator[tuple[RoundResult, Model]]:
    """Run a campaign, and yield each round's result and model.

    `platform` needs an empty database. Its objects are the frames, and any work done before.
    """
    grades = {sample.key: grade for sample, grade in dataset.graded(Split.TRAINING)}
    training_grades = set(grades.values())
    test_grades = {grade for _, grade in dataset.graded(Split.TEST)}
    if len(training_grades) < 2 or len(test_grades) < 2:
        raise InvalidInput(
            "a simulation needs two different grades among both the training and the test frames"
        )
    rater = SimulatedRater({key: grade.value for key, grade in grades.items()}, noise, plan.seed)
    members = [
        Candidate(sample.key, sample.fingerprint, platform.digests.patient(sample.group), split)
        for split in (Split.TRAINING, Split.VALIDATION)
        for sample, _ in dataset.graded(split)
    ]
    platform.pool.add(members, dataset.plain, cap=None, by=RATER)
    # The grades of the held-out frames are known, so nobody needs to be asked for them.
    # Nor does a gate bear on the order of frames.
    platform.campaign.start(
        plan.changed(test_pairs=0, validation_grades=0, repeat_share=0, gate_views=0), RATER
    )

    for number in range(plan.k + 1):
        chosen = _answer_all(platform.queue, rater)
        platform.campaign.next_round(RATER)
        platform.campaign.work()
        done = campaign_status(platform.campaign).rounds[number]
        trained = done.model
        if trained is None:
            raise NotReady(f"round {number} failed: {done.error}")
        assessment = assess(platform, trained.model_id, dataset)
        counts = Counter(grades[key] for key in chosen)
        result = RoundResult(
            round=number,
            percent=round(plan.r + plan.s * number, 6),
            comparisons=trained.training_pairs,
            model_id=trained.model_id,
            validation=assessment.metrics.get(Split.VALIDATION),
            test=assessment.metrics[Split.TEST],
            chosen_grades={str(grade): counts[grade] for grade in sorted(training_grades)},
            passes=assessment.scores[Split.TEST].passes.astype(float).round(4).tolist(),
        )
        yield result, assessment.model


def _answer_all(queue: Queue, rater: SimulatedRater) -> set[str]:
    """Answer every open comparison, and return the keys of the frames that were shown."""
    shown = set()
    while questions := queue.lease(RATER, Kind.PAIR, MAX_LEASED).questions:
        for question in questions:
            left, right = queue.keys(question.id, RATER)
            queue.answer(question.id, RATER, rater.compare(left, right))
            shown.update([left, right])
    return shown
