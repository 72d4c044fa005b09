"""What the registry says of a model. protos/endorank/v1/models.proto describes each field."""

from datetime import datetime

from pydantic import Field

from endorank.values import Value


class ModelInfo(Value):
    """A registered model: what it was trained on, how it tested, and whether it is served."""

    model_id: str
    created_at: datetime
    served: bool
    grade_levels: tuple[int, ...]
    training_pairs: int
    test_pairs: int
    test_accuracy: float | None = None
    saw_deleted_patient: bool
    provenance: dict[str, object] = Field(default_factory=dict)
    grade_names: tuple[str, ...] = ()
    grade_warning: str | None = None
