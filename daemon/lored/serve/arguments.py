"""Accepting a tool's arguments that a client has sent as JSON text, such as a list or a number in quotes.

A model that is told off for this tries again in the same form, since it is its client that does the quoting.
"""

import contextlib
import functools
from typing import Any

from msgspec import inspect

from lored.model.decoding import decode_json
from lored.model.errors import LoreError

_type_of = functools.cache(inspect.type_info)


def unquoted(arguments: Any, shape: type) -> Any:
    """Decode each text that stands where `shape` takes no text. Whatever is not JSON stays, to be refused later."""
    return _unquoted(arguments, _type_of(shape))


def _unquoted(value: Any, type_: inspect.Type) -> Any:
    choices = _choices_of(type_)
    if isinstance(value, str) and not any(map(_takes_text, choices)):
        with contextlib.suppress(LoreError):
            decoded = decode_json(value.encode())
            value = value if isinstance(decoded, str) else decoded
    for choice in choices:
        if isinstance(choice, inspect.StructType) and isinstance(value, dict):
            types = {field.encode_name: field.type for field in choice.fields}
            return {name: _unquoted(item, types[name]) if name in types else item for name, item in value.items()}
    return value


def _choices_of(type_: inspect.Type) -> list[inspect.Type]:
    if isinstance(type_, inspect.Metadata):
        return _choices_of(type_.type)
    if isinstance(type_, inspect.UnionType):
        return [choice for member in type_.types for choice in _choices_of(member)]
    return [type_]


def _takes_text(type_: inspect.Type) -> bool:
    if isinstance(type_, inspect.LiteralType):
        return any(isinstance(value, str) for value in type_.values)
    return isinstance(type_, inspect.StrType | inspect.AnyType | inspect.DateType | inspect.DateTimeType)
