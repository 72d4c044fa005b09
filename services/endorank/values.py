"""The base of every value that crosses a boundary: a file, a process or the wire."""

import unicodedata
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError


class Value(BaseModel):
    """A pydantic model that is immutable, and refuses unknown fields and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def changed(self, **changes: Any) -> Self:
        """A checked copy with some fields changed.

        A field of a nested value can be named directly: `plan.changed(epochs=8)` changes its recipe.
        """
        fields = dict(self)
        for name, part in self:
            if isinstance(part, Value):
                nested_names = (changes.keys() - fields.keys()) & part.field_names()
                nested_changes = {nested: changes.pop(nested) for nested in nested_names}
                fields[name] = part.changed(**nested_changes)
        return type(self)(**(fields | changes))

    def field_names(self) -> set[str]:
        """The names of all plain fields, with those of nested values."""
        names = set()
        for name, part in self:
            if isinstance(part, Value):
                names |= part.field_names()
            else:
                names.add(name)
        return names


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
    """Say what is wrong with each field, without quoting its value, which may be a secret."""
    lines = []
    for problem in error.errors():
        field = ".".join(map(str, problem["loc"])) or error.title
        if problem["type"] == "extra_forbidden":
            complaint = "there is no such setting"
        else:
            complaint = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{field}: {complaint}")
    return "; ".join(lines)
