"""Decoding JSON that others wrote, into typed requests."""

import contextlib
import itertools
import json
import re
from typing import Any, TypeVar

import msgspec

from lored.model import limits
from lored.model.errors import Invalid, TooLarge

T = TypeVar("T", bound=msgspec.Struct)

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
# Translates each bracket to its change in depth, +1 or -1, as a signed byte.
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_QUOTED = re.compile(rb'"[^"]*+"?')
_TYPE_NAME = re.compile(r"`(\w+)`")
_TYPES = {"str": "a text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}
_SURROGATE = re.compile("[\ud800-\udfff]")


def replace_surrogates(text: str) -> str:
    """Replace lone surrogates, which come from half an emoji or a file name that is not UTF-8."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def decode_json(data: bytes) -> Any:
    if (encoding := json.detect_encoding(data)) == "utf-8":
        _check_nesting(data)
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            return msgspec.json.decode(data)
    # msgspec rejects a BOM, UTF-16 and lone surrogates, all of which real hosts send.
    text = data.decode(encoding, "replace")
    # In UTF-16, half a character can look like a quote or a bracket.
    _check_nesting(text.encode())
    try:
        value = json.loads(text)
        return json.loads(replace_surrogates(json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        raise Invalid(f"This is not valid JSON: {error}. Send one JSON object.") from None


def is_mostly_text(data: bytes) -> bool:
    """Whether the JSON fits the request limit once its strings are left out. Decoding grows the rest 20-fold."""
    most_strings = limits.REQUEST_BYTES // 16
    return len(data) <= limits.REQUEST_BYTES or len(_STRING.sub(b"", data, most_strings)) <= limits.REQUEST_BYTES


def _check_nesting(data: bytes) -> None:
    if data.count(b"[") + data.count(b"{") <= limits.JSON_NESTING:
        return
    # Hooks wait while this runs, so it has no Python loop, and the regex sees only strings that contain a bracket.
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    if limits.JSON_NESTING + 1 in itertools.accumulate(memoryview(_QUOTED.sub(b"", structure)).cast("b")):
        raise TooLarge(f"The JSON is nested deeper than the limit of {limits.JSON_NESTING} levels. Flatten it.")


def convert(fields: Any, shape: type[T]) -> T:
    """Check decoded JSON against a request's type. A null counts as a field that was not sent."""
    if not isinstance(fields, dict):
        raise Invalid(f"Expected a JSON object. {_fields_of(shape)}")
    present = {name: value for name, value in fields.items() if value is not None}
    # A misspelt field must not be dropped in silence.
    if unknown := [name for name in present if name not in shape.__struct_encode_fields__]:
        raise Invalid(f"There is no field `{unknown[0][:80]}`. {_fields_of(shape)}")
    try:
        return msgspec.convert(present, shape, str_keys=True)
    except msgspec.ValidationError as error:
        hint = _fields_of(shape) if "missing" in str(error) else "Correct it and try again."
        if "Invalid enum value" in str(error) and (choices := _choices_of(shape, str(error).rpartition("$.")[2][:-1])):
            hint = f"Use one of: {', '.join(choices)}."
        raise Invalid(f"{describe_validation_error(error)}. {hint}") from None


def describe_validation_error(error: msgspec.ValidationError) -> str:
    """Reword msgspec's error for a user: the field's name first, and no names of Python types."""
    complaint, _, field = str(error)[:300].partition(" - at `$.")
    complaint = _TYPE_NAME.sub(lambda match: _TYPES.get(match[1], match[0]), complaint.replace(" | null", ""))
    return f"`{field}: {complaint[0].lower()}{complaint[1:]}" if field else complaint


def _fields_of(shape: type[msgspec.Struct]) -> str:
    names = [field.encode_name + (" (required)" if field.required else "") for field in msgspec.structs.fields(shape)]
    return f"The fields are: {', '.join(names)}."


def _choices_of(shape: type[msgspec.Struct], name: str) -> list[str]:
    (reference,), components = msgspec.json.schema_components([shape], ref_template="{name}")
    field = components[reference["$ref"]]["properties"].get(name, {})
    return [choice for variant in field.get("anyOf", [field]) for choice in variant.get("enum", ())]
