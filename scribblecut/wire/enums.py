"""Enums are matched by name, so a new method or device needs only its line in proto/."""

from typing import Any

from scribblecut.v1 import segmentation_pb2 as pb
from scribblecut.v1.batches_pb2 import BatchSettings


def enum_word(message: pb.SegmentRequest | BatchSettings | pb.Diagnostics, field: str) -> str:
    """An enum field as Python spells it: `auto` if unspecified, its number if unknown."""
    number = getattr(message, field)
    enum = message.DESCRIPTOR.fields_by_name[field].enum_type
    assert enum is not None
    if number not in enum.values_by_number:
        return str(number)
    name: str = enum.values_by_number[number].name
    return name.lower().removeprefix(f"{field}_").replace("_", "-") if number else "auto"


def enum_name(prefix: str, word: str) -> Any:
    return f"{prefix}_{word.upper().replace('-', '_')}"


def method_number(method: str) -> pb.Method.ValueType:
    return pb.Method.Value(enum_name("METHOD", method))
