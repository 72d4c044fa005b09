"""A picture on its way to the service, with its place in a study."""

from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from endorank.values import Value

MAX_FRAMES = 250_000  # in a study: over two hours at 30 frames a second
CLIP_GAP_SECONDS = 3.0  # between two videos: more than a curve's window, so that no median spans both


class Segment(StrEnum):
    """A part of the bowel."""

    ILEUM = "ileum"
    CAECUM = "caecum"
    ASCENDING = "ascending"
    TRANSVERSE = "transverse"
    DESCENDING = "descending"
    SIGMOID = "sigmoid"
    RECTUM = "rectum"


class Capture(Value):
    """A picture as it is sent: encoded bytes, or the key of a stored image."""

    index: int = Field(ge=0, lt=MAX_FRAMES)
    image: bytes | None = Field(None, repr=False)
    key: str | None = None
    withheld: bool | None = None  # by its sender, as not endoscopy
    time_seconds: float | None = Field(None, ge=0)
    segment: Segment | None = None
    dropped_before: int = Field(0, ge=0)  # how many indices just below this one a live sender skipped
    source_was_lost: bool = False  # between the frame before and this one

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        sources = [self.image, self.key, self.withheld]
        if sum(source is not None for source in sources) > 1:
            raise ValueError("a frame has an image or a key, or is withheld, but only one of these")
        return self

    @model_validator(mode="after")
    def _accounts_for_what_was_missed(self) -> Self:
        if self.dropped_before > self.index:
            raise ValueError(f"dropped_before is {self.dropped_before}, but the index is only {self.index}")
        if (self.dropped_before or self.source_was_lost) and self.time_seconds is None:
            raise ValueError("a frame that follows dropped frames or a lost source needs time_seconds")
        return self
