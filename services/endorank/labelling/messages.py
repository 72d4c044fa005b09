"""What importing and labelling exchange. The protos describe each field."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade
from endorank.values import Id, Name, Value, Word

MAX_PER_PATIENT = 200


class PoolImage(Value):
    image: bytes = Field(repr=False)
    patient_id: Id | None = None
    split: Split | None = None


class Outcome(Word):
    ADDED = "added"
    ALREADY_THERE = "already_there"
    NEAR_DUPLICATE = "near_duplicate"
    NOT_ASSESSABLE = "not_assessable"
    OVER_PATIENT_CAP = "over_patient_cap"
    REJECTED = "rejected"


class Imported(Value):
    outcome: Outcome
    key: str | None = None
    error: str | None = None


class PoolSize(Value):
    training: int = 0
    validation: int = 0
    test: int = 0
    patients: int = 0


class Kind(Word):
    PAIR = "pair"
    GRADE = "grade"


class Verdict(Word):
    LEFT_WORSE = "left_worse"
    RIGHT_WORSE = "right_worse"
    SAME = "same"
    CANNOT_JUDGE = "cannot_judge"
    GRADED = "graded"


LABELS = {Verdict.LEFT_WORSE: 1.0, Verdict.SAME: 0.5, Verdict.RIGHT_WORSE: 0.0}  # Kadota et al., eq. 1


class Side(Word):
    LEFT = "left"
    RIGHT = "right"
    BOTH = "both"


class Answer(Value):
    verdict: Verdict
    grade: Annotated[str, AfterValidator(lambda text: str(Grade.parse(text)))] | None = None
    side: Side | None = None
    reason: Name | None = None
    seconds: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _fits_its_verdict(self) -> Self:
        if (self.verdict is Verdict.GRADED) != (self.grade is not None):
            raise ValueError("a grade goes with the verdict graded, and only with that")
        if (self.verdict is Verdict.CANNOT_JUDGE) != (self.side is not None):
            raise ValueError("a side goes with the verdict cannot_judge, and only with that")
        return self

    def check_fits(self, kind: Kind, top_grade: int | None) -> None:
        if kind is Kind.PAIR and self.verdict is Verdict.GRADED:
            raise InvalidInput("a pair takes left_worse, right_worse, same or cannot_judge")
        if kind is Kind.GRADE and (self.verdict in LABELS or self.side not in (None, Side.LEFT)):
            raise InvalidInput("a single frame takes a grade, or cannot_judge with the side left")
        if self.grade and top_grade is not None and Grade.parse(self.grade).high > top_grade:
            raise InvalidInput(f"grade {self.grade} is off the campaign's scale, 0 to {top_grade}")


class Rules(Value):
    """The part of a campaign's plan that bears on answering."""

    repeat_share: float = Field(0.05, ge=0, le=1)
    top_grade: int = Field(3, ge=1, le=9)


class Question(Value):
    id: int
    images: list[bytes] = Field(default_factory=list, repr=False)


class Lease(Value):
    questions: list[Question]
    answered: int
    remaining: int
    grade_levels: list[int]


class AnswerRecord(Value):
    left: str
    right: str | None = None
    answer: Answer
    rater: Name
    round: int | None = None
    answered_at: datetime | None = None

    @property
    def kind(self) -> Kind:
        return Kind.PAIR if self.right else Kind.GRADE


class AnswersImported(Value):
    added: int
    not_in_pool: int
    taken_back: int


class Share(Value):
    count: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.count / self.total:.0%} of {self.total}" if self.total else "none yet"


class Agreement(Value):
    between_raters: Share
    with_self: Share
    left_worse: Share


class Cost(Value):
    answers: int
    training_pairs: int
    test_pairs: int
    grades: int
    seconds: float
