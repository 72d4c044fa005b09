"""What a model's card records of its training and its results. Any part may be absent."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import BaseModel, ConfigDict, Field, ValidationError


class _Record(BaseModel):
    """Unlike a `Value`, it passes over unknown fields, which another release may have recorded."""

    model_config = ConfigDict(frozen=True)


class PublicSet(_Record):
    """A published data set, whose credit and terms go with any model that is trained on it."""

    name: str
    credit: str
    terms: str
    normal_as_grade_0: bool = False  # it has no colitis in remission, so healthy bowel stands in


class FrameCounts(_Record):
    """One split's frames."""

    by_grade: dict[str, int]
    ungraded: int
    by_reason: dict[str, int]


class DataRecord(_Record):
    """A data set in counts alone, so that it names no patient and no file."""

    public_sets: list[PublicSet]
    splits: dict[str, FrameCounts]
    without_patient: int  # frames that have neither a patient's id nor a study's


class Withheld(_Record):
    """How many of some frames a gate withheld."""

    frames: int = Field(gt=0)
    withheld: int

    @property
    def share(self) -> float:
        return self.withheld / self.frames


class GateFigures(_Record):
    """What a gate withheld of one split: rightly for each of DATA's reasons, and wrongly for each grade."""

    by_reason: dict[str, Withheld]
    by_grade: dict[str, Withheld]


class Figures(_Record):
    """The main ones of a split's `Metrics`."""

    frames: int
    overall: float
    neighbouring: float
    spearman: float
    kappa: float | None = None
    calibration_error: float | None = None


class Fit(_Record):
    """How well a model's grades agreed with a site's, and the share of those frames or examinations withheld."""

    kappa: float | None = None
    calibration_error: float | None = None
    withheld: float | None = None


class Recalibration(_Record):
    """What a calibration was fitted to, if that came after training."""

    grades_used: int
    grades_given: int
    unit: str = "frames"  # or "examinations"
    raised_limit: bool = False  # for `unfamiliar`
    before: Fit | None = None  # both on patients that the fit had not seen
    after: Fit | None = None


class Provenance(_Record):
    """The parts of a card's `provenance` that are shown to people. Figures are by split."""

    pairs: int | None = None
    start_model_id: str | None = None
    start_public_sets: list[PublicSet] = []  # those of the model that it started from
    data: DataRecord | None = None
    recalibration: Recalibration | None = None
    metrics: dict[str, Figures] = {}
    gate_metrics: dict[str, GateFigures] = {}

    @property
    def public_sets(self) -> list[PublicSet]:
        """All public sets that the model has learnt from, itself or through the one that it started from."""
        own = self.data.public_sets if self.data else []
        return list(dict.fromkeys([*self.start_public_sets, *own]))

    @classmethod
    def read(cls, recorded: Mapping[str, object]) -> "Provenance":
        """The parts that can be understood. A model works without the others, so they are no error."""
        parts = {}
        for name in cls.model_fields.keys() & recorded.keys():
            with suppress(ValidationError):
                parts[name] = getattr(cls.model_validate({name: recorded[name]}), name)
        return cls(**parts)


def recalibrated(recorded: Mapping[str, object], recalibration: Recalibration) -> dict[str, object]:
    """A card's provenance after a new calibration: with its record, and without the figures that it outdates."""
    earlier = Provenance.read(recorded)
    outdated = {"kappa", "calibration_error"}
    metrics = {split: figures.model_dump(exclude=outdated) for split, figures in earlier.metrics.items()}
    provenance = {**recorded, "metrics": metrics, "recalibration": recalibration.model_dump()}
    if recalibration.raised_limit:
        provenance.pop("gate_metrics", None)
    return provenance
