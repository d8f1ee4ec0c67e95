"""Walking JSON values and the types of requests, to reach every field without naming each."""

import json
from pathlib import Path

import msgspec
from msgspec import inspect

FIXTURES = Path(__file__).parents[1] / "fixtures"


def payloads_of(host):
    """The recorded hook payloads. Codex and the plugin for opencode also speak Claude Code's protocol."""
    folders = {"cursor"} if host == "cursor" else {"claude", host}
    return [json.loads(path.read_text()) for its in sorted(folders) for path in sorted(FIXTURES.glob(f"{its}/*.json"))]


def places_in(value, path=()):
    """Each part of a JSON value, with the path to it."""
    yield path, value
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, member in members:
        yield from places_in(member, (*path, step))


def with_part(value, path, part):
    if not path:
        return part
    copy = value.copy()
    copy[path[0]] = with_part(value[path[0]], path[1:], part)
    return copy


def sample_of(shape, text):
    """A value of a type, with `text` wherever one fits, and every field of an object."""
    shape = shape if isinstance(shape, inspect.Type) else inspect.type_info(shape)
    match shape:
        case inspect.Metadata():
            return sample_of(shape.type, text)
        case inspect.UnionType():
            return sample_of(shape.types[0], text)
        case inspect.StructType():
            return {field.encode_name: sample_of(field.type, text) for field in shape.fields}
        case inspect.CollectionType():
            return [sample_of(shape.item_type, text)]
        case inspect.DictType():
            return {text: sample_of(shape.value_type, text)}
        case inspect.LiteralType():
            return shape.values[0]
        case inspect.BoolType():
            return False
        case inspect.IntType() | inspect.FloatType():
            return 1
    return text


def required_of(request, text):
    sample = sample_of(request, text)
    return {field.encode_name: sample[field.encode_name] for field in msgspec.structs.fields(request) if field.required}


def text_fields(request):
    """The names of the fields that can hold any text."""
    return [name for name, value in sample_of(request, "TEXT").items() if "TEXT" in json.dumps(value)]
