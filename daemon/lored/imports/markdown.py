"""Imports a folder of Markdown files, each as one memory: Lore's own export, a Notion export, or plain notes."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from lore_client.files import EXPORTED_JOURNAL
from lored.documents.obsidian import Templates
from lored.documents.roots import MARKDOWN
from lored.imports import notion
from lored.imports.export_lines import Exported
from lored.imports.found import Copy, DeviceOnly, Found, FoundLine, Import, Note, Skipped
from lored.imports.reading import all_or_left_out, left_out, read_json_lines, read_text, walk_files, with_distinct_keys
from lored.imports.values import as_list, as_text, as_time, as_type, extra_of
from lored.model import limits, lorekit, scopes
from lored.model.comments import without_obsidian_comments
from lored.model.errors import Invalid, LoreError, NotFound
from lored.model.lifecycles import STATES
from lored.model.memories import Kind
from lored.model.screen import sanitize
from lored.model.stores import DEVICE
from lored.store.layout import SCHEMA

# The fields that a header in Lore's own export may have.
_TYPES = {field.name: field.type for field in msgspec.structs.fields(Exported) if field.name not in ("text", "cwd")}
_CHOICES = {"kind": get_args(Kind), "status": STATES}
_DATES = ("created", "updated", "expires")
# Scopes that need no name, because they are resolved from the folder in which the import runs.
_RELATIVE_SCOPES = ("repo", "branch", "project")
_LORE_ID = re.compile(r"[0-9a-f]{20}(?:@.+)?")


def read(job: Import) -> Iterator[Found]:
    return with_distinct_keys(_read_folder(Path(job.path), job.scope))


def _read_folder(folder: Path, scope: str | None) -> Iterator[Found]:
    if not folder.is_dir():
        raise NotFound(f"{folder} is not a folder. If it is an archive, unpack it first.")
    listing = list(walk_files(folder))
    yield from (item for item in listing if isinstance(item, Skipped))
    paths = [item for item in listing if isinstance(item, Path)]
    journal = folder / EXPORTED_JOURNAL
    histories: dict[str, Any] = {}
    if is_lore_export := journal.exists():
        yield from read_json_lines(journal, functools.partial(_journal_line, histories))
        copies = [path for path in paths if path == folder / SCHEMA or path.is_relative_to(folder / "raw")]
        yield from (Copy(str(path), path.relative_to(folder).as_posix()) for path in copies)
        paths = sorted({*paths} - {*copies, journal})
    elif not any(path.suffix.lower() in MARKDOWN for path in paths):
        raise NotFound(f"{folder} holds no Markdown file. From Notion, export as Markdown and CSV.")
    vaults, real_folder = Templates(), folder.resolve()
    if templates := {path for path in paths if vaults.hold(real_folder / path.relative_to(folder))}:
        yield Note(f"The files in Obsidian's template folders ({len(templates):,}) are not taken.")
        paths = [path for path in paths if path not in templates]
    pages: list[notion.NotionPage] = []
    other_files = []
    for path in paths:
        if path.suffix.lower() not in MARKDOWN:
            other_files.append(path)
        elif is_lore_export or not notion.PAGE.fullmatch(path.stem):
            yield from all_or_left_out(path, _memory(path, path.relative_to(folder), histories))
        else:
            try:
                pages.append(notion.read_page(path))
            except LoreError as error:
                yield left_out(path, error)
    yield from notion.Vault(pages, scope).lines()
    yield from _note_unread(other_files, is_notion=bool(pages))


def _note_unread(paths: list[Path], *, is_notion: bool) -> Iterator[Note]:
    # The CSV file of a Notion database only repeats the pages in the folder beside it, so nothing is lost.
    if names := [path.name for path in sorted(paths) if not (is_notion and path.suffix.lower() == ".csv")]:
        yield Note(f"Only Markdown is read, and not {', '.join(names[:5])}{' and more' if len(names) > 5 else ''}.")


def _journal_line(histories: dict[str, Any], where: str, value: Any) -> Iterator[Found]:
    """Pass on a line of an export's journal file. A memory's history is put in `histories` instead, under its id."""
    fields = as_type(value, dict[str, Any])
    if fields == {"store": DEVICE}:
        yield DeviceOnly()
    elif "journal" in fields:
        histories[str(fields.get("id"))] = fields["journal"]
    else:
        yield FoundLine(where, fields)


def _memory(path: Path, name: Path, histories: dict[str, Any]) -> Iterator[Found]:
    content = read_text(path)
    try:
        header, body = lorekit.parse(content) or ({}, content)
    except Invalid:
        if histories:
            raise
        header = {}
    # If no front matter was found, any lines of `---` are horizontal rules, and so part of the text.
    text = _without_obsidian_comments(body if header else content, header)
    if not text.strip() and not _is_exported(header):
        text = _properties_as_text(header, name)
        if not text:
            yield Note("Notes with neither text nor properties are not taken.")
            return
    if len(text.encode()) > limits.TEXT_BYTES:
        raise Invalid("It is larger than a memory may be, 64 KiB. `lorectl watch add` makes such documents searchable.")
    fields, others = _split_header(header)
    fields = {"kind": "note", "key": name.with_suffix("").as_posix(), "recurrences": 1, "text": text} | fields
    for field in others:
        if field in (*_DATES, "scope"):
            yield Note(f"Where `{field}` cannot be read, it has no effect and is kept in `extra`.")
    if any(len(value) > limits.DETAIL_CHARACTERS for value in extra_of(others).values()):
        fields["text"] = _without_obsidian_comments(content, header)
    elif others:
        fields["extra"] = extra_of(others) | as_type(fields.get("extra", {}), dict[str, Any])
    yield FoundLine(str(path), fields | {"journal": histories.get(str(header.get("id")), [])})


def _is_exported(header: dict[str, Any]) -> bool:
    return bool(_LORE_ID.fullmatch(as_text(header.get("id")))) and "scope" in header


def _without_obsidian_comments(text: str, header: dict[str, Any]) -> str:
    """Screen a note that has such comments as a watched page is screened. In Lore's own export they are text."""
    if _is_exported(header) or (uncommented := without_obsidian_comments(text)) == text:
        return text
    return sanitize(uncommented, markdown=True)


def _properties_as_text(header: dict[str, Any], name: Path) -> str:
    """The text of a note that is only properties. It starts with the note's name, which says what they are of."""
    values = {field: as_list(value if isinstance(value, list) else [value]) for field, value in header.items()}
    lines = [f"{field}: {', '.join(items)}" for field, items in values.items() if items]
    return "\n".join([name.stem, "", *lines]) if lines else ""


def _split_header(header: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split a file's front matter into the fields that a memory has, converted to their types, and the others."""
    fields, others = {}, {}
    is_exported = _is_exported(header)
    for field, raw in header.items():
        if raw in (None, ""):
            continue
        value = _coerce(as_text(raw).lower() if field in _CHOICES else raw, _TYPES.get(field, Any))
        is_memory_field = field in _TYPES if is_exported else _means_the_same(field, value)
        if is_memory_field:
            fields[field] = value
        else:
            others[field] = raw
    return fields, others


def _means_the_same(field: str, value: Any) -> bool:
    """Whether a field of a plain note means what it does in Lore. People use names like `status` for anything."""
    if field in _CHOICES:
        return value in _CHOICES[field]
    try:
        if field in _DATES:
            return as_time(value) is not None
        if field == "scope":
            return as_text(value).lower() in _RELATIVE_SCOPES or bool(scopes.parse_scope(as_text(value)))
    except Invalid:
        return False
    return len(as_text(value)) <= limits.TITLE_CHARACTERS if field == "title" else field in ("key", "tags", "paths")


def _coerce(value: Any, type_: Any) -> Any:
    """Convert a header's value to a type if possible. Numbers arrive as strings, and lists may lack brackets."""
    for attempt in (value, as_text(value), as_list(value)):
        with contextlib.suppress(msgspec.ValidationError):
            return msgspec.to_builtins(msgspec.convert(attempt, type_, strict=False))
    return value
