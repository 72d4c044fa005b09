"""Between values and protobuf messages, whose fields have the same names."""

from collections.abc import Callable, Mapping
from datetime import UTC
from functools import cache
from typing import Any, TypeVar

import grpc
from google.protobuf import json_format, struct_pb2
from google.protobuf.message import Message
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from endorank import errors
from endorank.values import Value, explain

M = TypeVar("M", bound=Message)
V = TypeVar("V", bound=Value)
Convert = Callable[[Any], Any]

MAX_MESSAGE_BYTES = 40 * 2**20  # the largest image, with room to spare

STATUS_CODES: dict[type[errors.EndorankError], grpc.StatusCode] = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Conflict: grpc.StatusCode.ALREADY_EXISTS,
    errors.NotReady: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.TimedOut: grpc.StatusCode.DEADLINE_EXCEEDED,
}


def encode(kind: type[M], value: Value | None = None, /, **fields: object) -> M:
    """A message from a value, or from named fields, which may hold values in turn."""
    try:
        return kind(**_encode(kind.DESCRIPTOR, fields if value is None else value))
    except ValueError as error:
        raise errors.InvalidInput(f"cannot send a {kind.__name__}: {error}") from None


def decode(kind: type[V], message: Message) -> V:
    try:
        return kind.model_validate(fields_of(message))
    except ValidationError as error:
        raise errors.InvalidInput(explain(error)) from None


def fields_of(message: Any) -> dict[str, Any]:
    """Plain Python for each field. Unset optional fields and unspecified enums are left out."""
    fields = {}
    for name, optional, _, read in _converters(message.DESCRIPTOR):
        if not optional or message.HasField(name):
            value = getattr(message, name)
            if (value := read(value) if read else value) is not None:
                fields[name] = value
    return fields


def _encode(descriptor: Any, value: Value | Mapping[str, object]) -> dict[str, Any]:
    given = vars(value) if isinstance(value, Value) else value
    return {
        name: write(given[name]) if write else given[name]
        for name, _, write, _ in _converters(descriptor)
        if given.get(name) is not None
    }


@cache
def _converters(descriptor: Any) -> list[tuple[str, bool, Convert | None, Convert | None]]:
    """For each field: its name, whether it can be unset, and how to write and read it."""
    converters = []
    for field in descriptor.fields:
        write, read = _item_converters(field)
        if field.is_repeated:
            write, read = write and _each(write), _each(read) if read else list
        converters.append((field.name, field.has_presence, write, read))
    return converters


def _item_converters(field: Any) -> tuple[Convert | None, Convert | None]:
    if field.enum_type:
        prefix = field.enum_type.values[0].name.removesuffix("UNSPECIFIED")
        words = {v.number: v.name.removeprefix(prefix).lower() for v in field.enum_type.values[1:]}
        # An unknown number stays a number, for the value's own check to refuse.
        return lambda member: prefix + member.name, lambda number: words.get(number, number or None)
    if not field.message_type:
        return None, None
    if field.message_type.name == "Timestamp":
        return None, lambda stamp: stamp.ToDatetime(UTC)
    if field.message_type.name == "Struct":
        return lambda x: json_format.ParseDict(
            to_jsonable_python(x), struct_pb2.Struct()
        ), json_format.MessageToDict
    return lambda value: _encode(field.message_type, value), fields_of


def _each(convert: Convert) -> Convert:
    return lambda items: [convert(item) for item in items]
