"""The values of `scribblecut.core` as the messages of `scribblecut.v1`, and back."""

from scribblecut.wire.enums import enum_word, method_number
from scribblecut.wire.images import read_image, write_image
from scribblecut.wire.limits import KEEPALIVE_MS, MAX_MESSAGE_BYTES, check_bytes, count_bytes
from scribblecut.wire.prompts import read_prompts, write_prompts
from scribblecut.wire.requests import (
    decode_request,
    encode_request,
    read_choices,
    read_detail,
    write_choices,
    write_detail,
)
from scribblecut.wire.results import decode_result, encode_result, follow_changes

__all__ = [
    "KEEPALIVE_MS",
    "MAX_MESSAGE_BYTES",
    "check_bytes",
    "count_bytes",
    "decode_request",
    "decode_result",
    "encode_request",
    "encode_result",
    "enum_word",
    "follow_changes",
    "method_number",
    "read_choices",
    "read_detail",
    "read_image",
    "read_prompts",
    "write_choices",
    "write_detail",
    "write_image",
    "write_prompts",
]
