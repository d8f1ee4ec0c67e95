"""Reads the files of another tool's store. What cannot be read is reported as `Skipped`, and the import goes on."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from lore_client import files
from lored.imports.found import Found, FoundLine, Note, Skipped
from lored.imports.values import as_text
from lored.model.decoding import decode_json
from lored.model.errors import Invalid, LoreError
from lored.model.screen import normalise_name

T = TypeVar("T")
_FILE_BYTES = 1 << 30


def read_text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > _FILE_BYTES:
            raise Invalid("It must be a regular file of at most 1 GiB.")
        return re.sub(r"\r*\n|\r", "\n", files.decode(path.read_bytes()).text)
    except (OSError, files.NotText) as error:
        raise Invalid(f"It cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def parse_json(text: str) -> Any:
    try:
        return decode_json(text.encode())
    except Invalid as error:
        raise Invalid(f"It is torn, or not JSON{str(error).partition(' JSON')[2].partition('. Send')[0]}.") from None


def left_out(where: object, error: LoreError) -> Skipped:
    return Skipped(str(where), str(error)[:1].upper() + str(error)[1:].rstrip(".") + ".")


def all_or_left_out(where: object, items: Iterable[T]) -> list[T | Skipped]:
    """Return all of a generator's items or, if it raises, only a `Skipped` with the reason."""
    try:
        return list(items)
    except LoreError as error:
        return [left_out(where, error)]


def read_json_lines(path: Path, convert: Callable[[str, Any], Iterable[T]]) -> Iterator[T | Skipped]:
    """Yield what `convert(where, value)` gives for each JSON line. The file may also be one JSON array or object."""
    try:
        text = read_text(path)
        lines = text.split("\n")
        if text.lstrip().startswith("[") or lines[0].strip() == "{":
            document = parse_json(text)
            lines = list(map(json.dumps, document if isinstance(document, list) else [document]))
    except LoreError as error:
        yield left_out(path, error)
        return
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                yield from list(convert(f"{path}:{number}", parse_json(line)))
        except LoreError as error:
            yield left_out(f"{path}:{number}", error)


def with_distinct_keys(items: Iterable[Found]) -> Iterator[Found]:
    """Rename repeated keys within a scope to `KEY~2`, `KEY~3` and so on, so that no memory overwrites another."""
    lines_by_key: dict[tuple[str, str], list[FoundLine]] = {}
    for item in items:
        # A memory with an id is from Lore's own export, where two namespaces may rightly use one key.
        if isinstance(item, FoundLine) and "key" in item.fields and "id" not in item.fields:
            place = as_text(item.fields.get("scope") or item.fields.get("cwd")).lower()
            key = normalise_name(as_text(item.fields["key"]))
            lines = lines_by_key.setdefault((place, key), [])
            lines.append(item)
            if len(lines) > 1:
                yield Note(f"{item.where} has the key of {lines[0].where}, so its own is {key}~{len(lines)}.")
                item = replace(item, fields=item.fields | {"key": f"{key}~{len(lines)}"})
        yield item


def walk_files(folder: Path) -> Iterator[Path | Skipped]:
    """Yield the files below a folder, in order, skipping hidden ones. A symlink could lead anywhere, so is left out."""
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append) if folder.is_dir() else ():
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        for path in (Path(parent, name) for name in [*sorted(names), *folders] if name[0] != "."):
            if path.is_symlink():
                yield Skipped(str(path), "It is a link. Copy what it leads to, and import again.")
            elif not path.is_dir():
                yield path
    yield from (Skipped(str(error.filename), f"It cannot be read: {error.strerror}.") for error in errors)
