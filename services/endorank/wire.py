"""Between values and protobuf messages, whose fields have the same names."""

import dataclasses
from collections.abc import Callable, Mapping
from datetime import UTC
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar, cast

import grpc
from google.protobuf import json_format, struct_pb2
from google.protobuf.message import Message
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from endorank import errors
from endorank.values import Value, explain

M = TypeVar("M", bound=Message)
V = TypeVar("V")

MAX_MESSAGE_BYTES = 40 * 2**20  # the largest image, with room to spare

STATUS_CODES: dict[type[errors.EndorankError], grpc.StatusCode] = {
    errors.InvalidInput: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.Conflict: grpc.StatusCode.ALREADY_EXISTS,
    errors.NotReady: grpc.StatusCode.FAILED_PRECONDITION,
    errors.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    errors.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Full: grpc.StatusCode.UNAVAILABLE,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.Damaged: grpc.StatusCode.DATA_LOSS,
    errors.Abandoned: grpc.StatusCode.CANCELLED,
    errors.TimedOut: grpc.StatusCode.DEADLINE_EXCEEDED,
}


def encode(kind: type[M], value: Value | None = None, /, **fields: object) -> M:
    """A message from a value, or from named fields, which may hold values in turn."""
    message = kind()
    try:
        _fill(message, fields if value is None else value)
    except ValueError as error:
        raise errors.InvalidInput(f"cannot send a {kind.__name__}: {error}") from None
    return message


def decode(kind: type[V], message: Message) -> V:
    """A checked value from a message."""
    try:
        return _adapter(cast(Any, kind)).validate_python(_plain_fields(message))
    except ValidationError as error:
        raise errors.InvalidInput(explain(error)) from None


class _Field(NamedTuple):
    """How one field of a message is written and read."""

    can_be_unset: bool
    write: Callable[[Any, Any], object]  # puts a value in a message
    read: Callable[[Any], Any]  # from what the message holds to plain Python


def _fill(message: Any, value: Any) -> None:
    """Write a value's fields straight into a message, so that a long curve is never copied whole."""
    fields = _fields(message.DESCRIPTOR)
    for name, given in _named_parts(value).items():
        if name not in fields:
            raise TypeError(f"{message.DESCRIPTOR.name} has no field {name}")
        if given is not None:
            fields[name].write(message, given)


def _named_parts(value: Any) -> Mapping[str, Any]:
    if dataclasses.is_dataclass(value):
        return {name: getattr(value, name) for name in sent_fields(cast(Any, type(value)))}
    return vars(value) if isinstance(value, Value) else value


@cache
def sent_fields(kind: Any) -> list[str]:
    """The names of a dataclass's fields, but for those that are marked as not sent."""
    return [field.name for field in dataclasses.fields(kind) if field.metadata.get("sent", True)]


def _plain_fields(message: Any) -> dict[str, Any]:
    """Plain Python for each field. Unset optional fields and unspecified enums are left out."""
    plain = {}
    for name, field in _fields(message.DESCRIPTOR).items():
        if field.can_be_unset and not message.HasField(name):
            continue
        value = field.read(getattr(message, name))
        if value is not None:
            plain[name] = value
    return plain


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _fields(descriptor: Any) -> dict[str, _Field]:
    return {
        field.name: _Field(field.has_presence, _writer(field), _reader(field)) for field in descriptor.fields
    }


def _writer(field: Any) -> Callable[[Any, Any], object]:
    name = field.name
    if field.is_repeated and field.message_type:
        return lambda message, values: _fill_each(getattr(message, name), values)
    if field.is_repeated:
        return lambda message, values: getattr(message, name).extend(values)
    if field.enum_type:
        numbers = {word: number for number, word in _words(field.enum_type).items()}
        return lambda message, member: setattr(message, name, numbers[member.name.lower()])
    if field.message_type:
        fill = _WELL_KNOWN_WRITERS.get(field.message_type.name, _fill_present)
        return lambda message, value: fill(getattr(message, name), value)
    return lambda message, value: setattr(message, name, value)


def _reader(field: Any) -> Callable[[Any], Any]:
    if field.is_repeated and field.message_type:
        return lambda messages: [_plain_fields(message) for message in messages]
    if field.is_repeated:
        return list
    if field.enum_type:
        return partial(_read_enum, _words(field.enum_type))
    if field.message_type:
        return _WELL_KNOWN_READERS.get(field.message_type.name, _plain_fields)
    return lambda value: value


def _fill_each(messages: Any, values: list[Any]) -> None:
    for value in values:
        _fill(messages.add(), value)


def _fill_present(message: Any, value: Any) -> None:
    message.SetInParent()  # even if none of its own fields is set
    _fill(message, value)


def _fill_struct(struct: struct_pb2.Struct, value: object) -> None:
    struct.SetInParent()
    json_format.ParseDict(to_jsonable_python(value), struct)


def _words(enum: Any) -> dict[int, str]:
    """From each number but 0 to its name as our values spell it: FLAW_RED_OUT is red_out."""
    unspecified, *members = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {member.number: member.name.removeprefix(prefix).lower() for member in members}


def _read_enum(words: dict[int, str], number: int) -> str | int | None:
    """An enum's word, or None if it is unspecified. An unknown number is left for the value to refuse."""
    if number == 0:
        return None
    return words.get(number, number)


_WELL_KNOWN_WRITERS: dict[str, Callable[[Any, Any], object]] = {
    "Timestamp": lambda stamp, moment: stamp.FromDatetime(moment),
    "Struct": _fill_struct,
}
_WELL_KNOWN_READERS: dict[str, Callable[[Any], Any]] = {
    "Timestamp": lambda stamp: stamp.ToDatetime(UTC),
    "Struct": json_format.MessageToDict,
}
