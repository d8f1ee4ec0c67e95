"""Converts the loosely typed fields of another tool's store into the types that Lore needs."""

import json
import re
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, TypeVar

import msgspec

from lored.model import limits
from lored.model.decoding import describe_validation_error
from lored.model.errors import Invalid
from lored.model.times import parse_timestamp

T = TypeVar("T")
# A time as Notion writes it: `March 1, 2026 2:30 PM (GMT+5:30)`.
_ZONED_TIME = re.compile(r"(.*?) ?\((?:GMT|UTC)(?:([+-])(1?[0-9])(?::([0-5][0-9]))?)?\)")


def as_type(value: Any, type_: type[T]) -> T:
    """Convert decoded JSON to a type, or raise `Invalid`. An object's keys are lower-cased, and its nulls dropped."""
    if isinstance(value, dict):
        value = {str(name).strip().lower(): member for name, member in value.items() if member is not None}
    try:
        return msgspec.convert(value, type_, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"{describe_validation_error(error)}. Mend it, and import again.") from None


def as_text(value: object) -> str:
    """Return a value as a trimmed string. None and YAML's spellings of null give an empty one."""
    return "" if value is None or str(value).strip().lower() in ("null", "~") else str(value).strip()


def as_list(value: object) -> list[str]:
    """Return the non-empty items of a list, or of a string with commas between them."""
    items = value if isinstance(value, list) else as_text(value).split(",")
    return [text for text in map(as_text, items) if text]


def as_time(value: object) -> datetime | None:
    """Read Unix seconds or a written date. Return None for an empty value, and raise `Invalid` if it is neither."""
    text = as_text(value)
    if re.fullmatch(r"[0-9]{10}(?:\.[0-9]+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    if match := _ZONED_TIME.fullmatch(text):
        offset = timedelta(hours=int(match[3] or 0), minutes=int(match[4] or 0))
        zone = timezone(-offset if match[2] == "-" else offset)
        return parse_timestamp(match[1]).astimezone().replace(tzinfo=zone).astimezone(UTC)
    return parse_timestamp(text) if text else None


def iso_times(**times: datetime | None) -> dict[str, str]:
    return {name: time.isoformat() for name, time in times.items() if time}


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def extra_of(fields: dict[str, Any]) -> dict[str, str]:
    """Make a memory's `extra` from fields that Lore lacks. Those with unusable names, or too many, go in `others`."""
    extra: dict[str, str] = {}
    others: dict[str, Any] = {}
    for name, value in fields.items():
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)
        if not text:
            continue
        key = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
        if re.fullmatch("[a-z_]{1,32}", key) and key not in (*extra, "others") and len(extra) < limits.LABELS - 1:
            extra[key] = text
        else:
            others[name] = value
    return extra | ({"others": json.dumps(others, ensure_ascii=False)} if others else {})
