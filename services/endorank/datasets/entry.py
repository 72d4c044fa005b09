"""One file of a data set, with what its owner says about it."""

import re
from dataclasses import dataclass
from pathlib import Path

from endorank.errors import InvalidInput
from endorank.ranker.grades import Grade
from endorank.ranker.provenance import PublicSet
from endorank.values import Word, canonical_id


class Split(Word):
    """What a frame is used for."""

    TRAINING = "training"
    VALIDATION = "validation"
    TEST = "test"


_TRAINING_WORD = r"train(ing)?"
_VALIDATION_WORD = r"val(id(ation)?)?"
_SPLIT_NAMES = {
    # Validation frames are later drawn from a set that is for both, as from any training set.
    Split.TRAINING: rf"{_TRAINING_WORD}((and)?{_VALIDATION_WORD})?",
    Split.VALIDATION: _VALIDATION_WORD,
    Split.TEST: r"test(ing)?",
}
_SPLIT_ENDING = r"((data)?sets?|data|images|imgs|split)?"
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d")  # as Excel saves a number of 12 digits or more
_WHOLE_NUMBER = re.compile(r"(\d{1,6})([.,]0+)?")


@dataclass(frozen=True)
class Entry:
    """One file of a data set. None means that the data set does not say."""

    path: Path
    grade: Grade | None = None
    unusable: str | None = None  # why it should not be scored; it then has no grade
    patient_id: str | None = None
    study_id: str | None = None
    split: Split | None = None
    fold: int | None = None
    listed: bool = False  # in a table, so its patient is no guess from a folder's name
    published: PublicSet | None = None  # the set whose own layout says all this


def split_named(name: str) -> Split | None:
    """The split that a cell or a folder names: `train`, `Val`, `test_set`, `train_and_validation_sets`."""
    letters = re.sub(r"[\s_+&-]", "", name.lower())
    for split, pattern in _SPLIT_NAMES.items():
        if re.fullmatch(pattern + _SPLIT_ENDING, letters):
            return split
    return None


def parse_split(cell: str) -> Split:
    """The split that a table's cell must name."""
    split = split_named(cell)
    if split is None:
        raise InvalidInput(f"split {cell!r} is not train, validation or test")
    return split


def parse_fold(cell: str) -> int:
    """A fold's number, which a spreadsheet may have written as 2.0."""
    number = _WHOLE_NUMBER.fullmatch(cell)
    if number is None:
        raise InvalidInput(f"fold {cell!r} is not a whole number")
    return int(number[1])


def parse_id(cell: str) -> str:
    """A patient's or study's id. One that has lost its last digits would join several patients."""
    if _ROUNDED_NUMBER.fullmatch(cell):
        raise InvalidInput(f"id {cell!r} was rounded by a spreadsheet; format its column as text")
    return canonical_id(cell)
