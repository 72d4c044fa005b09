"""What importing and labelling exchange. The protos describe each field."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from endorank.datasets.entry import Split
from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade
from endorank.values import Id, Name, Value, Word

UNNAMED_RATER = "imported"  # of a file's rows that name none
MAX_PER_PATIENT = 200


class PoolImage(Value):
    """An encoded image that is offered to the pool."""

    image: bytes = Field(repr=False)
    patient_id: Id | None = None
    split: Split | None = None


class Outcome(Word):
    """Whether an image joined the pool, and if not, why."""

    ADDED = "added"
    ALREADY_THERE = "already_there"
    NEAR_DUPLICATE = "near_duplicate"
    NOT_ASSESSABLE = "not_assessable"
    OVER_PATIENT_CAP = "over_patient_cap"
    REJECTED = "rejected"
    EXPIRED = "expired"


class Imported(Value):
    """What became of one image that was offered to the pool."""

    outcome: Outcome
    key: str | None = None
    error: str | None = None


class PoolSize(Value):
    """The number of frames in each split, and of patients in all; and whether they are plain images."""

    training: int = 0
    validation: int = 0
    test: int = 0
    patients: int = 0
    plain_images: bool = False


class Kind(Word):
    """What a question asks for: to compare a pair, or to grade one frame."""

    PAIR = "pair"
    GRADE = "grade"


class Verdict(Word):
    """What a rater decided about a pair, or about one frame."""

    LEFT_WORSE = "left_worse"
    RIGHT_WORSE = "right_worse"
    SAME = "same"
    CANNOT_JUDGE = "cannot_judge"
    GRADED = "graded"


LABELS = {Verdict.LEFT_WORSE: 1.0, Verdict.SAME: 0.5, Verdict.RIGHT_WORSE: 0.0}  # Kadota et al., eq. 1


class Side(Word):
    """Which of a question's frames cannot be judged."""

    LEFT = "left"
    RIGHT = "right"
    BOTH = "both"


class Answer(Value):
    """A rater's reply to one question."""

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
        """Raise unless this can answer a question of the kind, on a scale up to `top_grade`."""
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
    """A question as a rater gets it: its frames, left first, and nothing else about them."""

    id: int
    images: list[bytes] = Field(default_factory=list, repr=False)


class Lease(Value):
    """The questions that are reserved for a rater, and how far that rater has come."""

    questions: list[Question]
    answered: int
    remaining: int
    grade_levels: list[int]


class AnswerRecord(Value):
    """An answer with its frames' keys and its rater, as it is exported and imported."""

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
    """What became of the answers of one import."""

    added: int
    not_in_pool: int
    taken_back: int


class Share(Value):
    """A count out of a total."""

    count: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.count / self.total:.0%} of {self.total}" if self.total else "none yet"


class Agreement(Value):
    """How consistent the raters are, and whether they favour one side."""

    between_raters: Share
    with_self: Share
    left_worse: Share


class Cost(Value):
    """The raters' work so far."""

    answers: int
    training_pairs: int
    test_pairs: int
    grades: int
    seconds: float
