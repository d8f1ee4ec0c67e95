"""Reading a store's files as people save them. What cannot be read is named, and the rest goes on."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from lore_client import files
from lored.imports.found import Found, LeftOut, Line, Note
from lored.model import limits
from lored.model.decoding import decode_json, in_plain_words
from lored.model.errors import Invalid, LoreError
from lored.model.screen import normalise
from lored.model.times import parse_timestamp

T = TypeVar("T")
_FILE_BYTES = 1 << 30
# As Notion writes a time: `March 1, 2026 2:30 PM (GMT+5:30)`.
_ZONED = re.compile(r"(.*?) ?\((?:GMT|UTC)(?:([+-])(1?[0-9])(?::([0-5][0-9]))?)?\)")


def text_of(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > _FILE_BYTES:
            raise Invalid("It must be a regular file of at most 1 GiB.")
        return re.sub(r"\r*\n|\r", "\n", files.decode(path.read_bytes()).text)
    except (OSError, files.NotText) as error:
        raise Invalid(f"It cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def json_of(text: str) -> Any:
    try:
        return decode_json(text.encode())
    except Invalid as error:
        raise Invalid(f"It is torn, or not JSON{str(error).partition(' JSON')[2].partition('. Send')[0]}.") from None


def shaped(fields: Any, shape: type[T]) -> T:
    """Names count in any letter case, and a null as a field that is absent."""
    if isinstance(fields, dict):
        fields = {str(name).strip().lower(): value for name, value in fields.items() if value is not None}
    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid(f"{in_plain_words(error)}. Mend it, and import again.") from None


def guarded(where: object, found: Iterable[T]) -> Iterator[T | Found]:
    """All that a generator finds, or else why not."""
    try:
        yield from list(found)
    except LoreError as error:
        yield LeftOut(str(where), str(error)[:1].upper() + str(error)[1:].rstrip(".") + ".")


def each_line(path: Path, read: Callable[[str, Any], Iterable[T]]) -> Iterator[T | Found]:
    """What `read` finds in each line of a JSON Lines file, or each member of a file that is one document."""

    def of_line(where: str, line: str) -> Iterator[T]:
        yield from read(where, json_of(line))

    def of_file() -> Iterator[T | Found]:
        lines = (text := text_of(path)).split("\n")
        if text.lstrip().startswith("[") or lines[0].strip() == "{":
            document = json_of(text)
            lines = list(map(json.dumps, document if isinstance(document, list) else [document]))
        for number, line in enumerate(lines, 1):
            yield from guarded(where := f"{path}:{number}", of_line(where, line)) if line.strip() else ()

    return guarded(path, of_file())


def with_distinct_keys(found: Iterable[Found]) -> Iterator[Found]:
    """The second memory with a key would be written over the first, so it gets another."""
    holders: dict[tuple[str, ...], list[Line]] = {}
    for its in found:
        # An export's memories have their ids, and two namespaces may use one key.
        if not isinstance(its, Line) or "key" not in its.fields or "id" in its.fields:
            yield its
            continue
        place, key = said(its.fields.get("scope") or its.fields.get("cwd")), normalise(said(its.fields["key"]))
        (lines := holders.setdefault((place.lower(), key), [])).append(its)
        if len(lines) > 1:
            yield Note(f"{its.where} has the key of {lines[0].where}, so its own is {key}~{len(lines)}.")
        yield replace(its, fields=its.fields | {"key": f"{key}~{len(lines)}"}) if len(lines) > 1 else its


def files_in(folder: Path) -> Iterator[Path | LeftOut]:
    """In order, but for hidden ones. A link could lead anywhere, so it is named and not followed."""
    failures: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=failures.append) if folder.is_dir() else ():
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        for path in (Path(parent, name) for name in [*sorted(names), *folders] if name[0] != "."):
            if path.is_symlink():
                yield LeftOut(str(path), "It is a link. Copy what it leads to, and import again.")
            elif not path.is_dir():
                yield path
    yield from (LeftOut(str(its.filename), f"It cannot be read: {its.strerror}.") for its in failures)


def said(value: object) -> str:
    """A field as a text, which is empty where there is none."""
    return "" if value is None or str(value).strip().lower() in ("null", "~") else str(value).strip()


def listed(value: object) -> list[str]:
    return [its for item in (value if isinstance(value, list) else said(value).split(",")) if (its := said(item))]


def moment_of(value: object) -> datetime | None:
    if re.fullmatch(r"[0-9]{10}(?:\.[0-9]+)?", text := said(value)):
        return datetime.fromtimestamp(float(text), UTC)
    if zoned := _ZONED.fullmatch(text):
        zone = timezone(
            timedelta(hours=int(zoned[3] or 0), minutes=int(zoned[4] or 0)) * (-1 if zoned[2] == "-" else 1)
        )
        return parse_timestamp(zoned[1]).astimezone().replace(tzinfo=zone).astimezone(UTC)
    return parse_timestamp(text) if text else None


def without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def extra_of(fields: dict[str, Any]) -> dict[str, str]:
    """Fields that have no counterpart, to be kept beside a memory. Those whose names do not fit go in `others`."""
    extra: dict[str, str] = {}
    others: dict[str, Any] = {}
    for name, value in fields.items():
        if not (text := json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else said(value)):
            continue
        spelt = re.sub(r"[\W_]+", "_", name.lower()).strip("_")
        if re.fullmatch("[a-z_]{1,32}", spelt) and spelt not in (*extra, "others") and len(extra) < limits.LABELS - 1:
            extra[spelt] = text
        else:
            others[name] = value
    return extra | ({"others": json.dumps(others, ensure_ascii=False)} if others else {})
