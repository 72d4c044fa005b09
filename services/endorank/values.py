"""The base of every value that crosses a boundary: a file, a process or the wire."""

import unicodedata
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError


class Value(BaseModel):
    """Immutable, and refuses unknown fields and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **changes: Any) -> Self:
        """A checked copy. A field of a nested value can be named directly."""
        fields = dict(self)
        for name, part in self:
            if isinstance(part, Value):
                theirs = (changes.keys() - fields.keys()) & part.field_names()
                fields[name] = part.changed(**{key: changes.pop(key) for key in theirs})
        return type(self)(**fields | changes)

    def field_names(self) -> set[str]:
        return {
            key for name, part in self for key in (part.field_names() if isinstance(part, Value) else [name])
        }


class Word(StrEnum):
    """One of a few words, however it is capitalised or joined: `random-pairs`, `Random pairs`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).strip().upper().replace("-", "_").replace(" ", "_"))


def _printable(text: str) -> str:
    if any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in text):
        raise ValueError("must not hold control characters")
    return text


def canonical_id(text: str) -> str:
    """An id in one Unicode form, trimmed, with single spaces.

    Ids that look the same must be the same, or a patient could be in two splits, or escape deletion.
    """
    words = unicodedata.normalize("NFC", text).split()
    # A folder's name can hold bytes that are not UTF-8.
    return " ".join(words).encode(errors="backslashreplace").decode()


def not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]
Id = Annotated[Name, AfterValidator(not_blank), AfterValidator(canonical_id)]


def setting_name(typed: str) -> str:
    """A setting's name as the code spells it: `Min-Steps` is `min_steps`."""
    return typed.strip().lower().replace("-", "_")


def explain(error: ValidationError) -> str:
    """Names each wrong field without quoting its value, which may be a secret."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or error.title}: "
        + (
            "there is no such setting"
            if problem["type"] == "extra_forbidden"
            else problem["msg"].removeprefix("Value error, ")
        )
        for problem in error.errors()
    )
