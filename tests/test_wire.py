"""Values and messages have the same fields, so that nothing is dropped on the way."""

import dataclasses
from typing import get_args, get_type_hints

import pytest

from endorank.access.events import AuditEvent, Erased
from endorank.campaign.messages import Standing
from endorank.frames.capture import Capture
from endorank.frames.masks import Mask
from endorank.labelling.messages import AnswerRecord, AnswersImported, Imported, Lease, PoolImage
from endorank.registry.messages import ModelInfo
from endorank.studies.messages import Change, Start, Started, StudyPage
from endorank.v1 import admin_pb2, campaign_pb2, labelling_pb2, models_pb2, studies_pb2
from endorank.wire import encode, sent_fields

OUTERMOST = {
    Start: studies_pb2.Start,
    Started: studies_pb2.Started,
    Capture: studies_pb2.Frame,
    Change: studies_pb2.CompareStudiesResponse,
    StudyPage: studies_pb2.ListStudiesResponse,
    Mask: studies_pb2.Mask,
    Lease: labelling_pb2.LeaseQuestionsResponse,
    AnswerRecord: labelling_pb2.AnswerRecord,
    AnswersImported: labelling_pb2.ImportAnswersResponse,
    PoolImage: campaign_pb2.PoolImage,
    Imported: campaign_pb2.Imported,
    Standing: campaign_pb2.Standing,
    ModelInfo: models_pb2.ModelInfo,
    AuditEvent: admin_pb2.AuditEvent,
    Erased: admin_pb2.DeletePatientResponse,
}


def annotations(kind):
    if dataclasses.is_dataclass(kind):
        return {name: get_type_hints(kind)[name] for name in sent_fields(kind)}
    return {name: field.annotation for name, field in kind.model_fields.items()}


def innermost(annotation):
    """The class in `list[X]` or `X | None`."""
    return innermost(get_args(annotation)[0]) if get_args(annotation) else annotation


def assert_same_fields(kind, descriptor):
    assert annotations(kind).keys() == set(descriptor.fields_by_name), kind
    for name, annotation in annotations(kind).items():
        field = descriptor.fields_by_name[name]
        if field.enum_type:
            unspecified, *values = (value.name for value in field.enum_type.values)
            prefix = unspecified.removesuffix("UNSPECIFIED")
            assert set(values) == {prefix + member.name for member in innermost(annotation)}
        elif field.message_type and field.message_type.full_name.startswith("endorank"):
            assert_same_fields(innermost(annotation), field.message_type)


@pytest.mark.parametrize("kind", OUTERMOST, ids=lambda kind: kind.__name__)
def test_a_value_and_its_message_have_the_same_fields_all_the_way_down(kind):
    assert_same_fields(kind, OUTERMOST[kind].DESCRIPTOR)


def test_a_name_that_the_message_lacks_is_not_dropped():
    with pytest.raises(TypeError, match="no field patient"):
        encode(studies_pb2.Start, study_id="study", patient="p")
