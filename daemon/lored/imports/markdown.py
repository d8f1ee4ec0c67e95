"""A folder of Markdown files: Lore's own export, a Notion export, or plain notes. Each file is one memory."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from lore_client.files import EXPORTED_JOURNAL
from lored.documents.roots import MARKDOWN
from lored.imports import notion
from lored.imports.found import Copy, Found, Import, LeftOut, Line, Note
from lored.imports.reading import (
    each_line,
    extra_of,
    files_in,
    guarded,
    listed,
    moment_of,
    said,
    shaped,
    text_of,
    with_distinct_keys,
)
from lored.model import limits, lorekit, scopes
from lored.model.errors import Invalid, NotFound
from lored.model.lifecycles import STATES
from lored.model.memories import Kind
from lored.store.layout import SCHEMA
from lored.writer.requests import Exported

_SHAPES = {field.name: field.type for field in msgspec.structs.fields(Exported) if field.name not in ("text", "cwd")}
_CHOICES = {"kind": get_args(Kind), "status": STATES}
_DATES = ("created", "updated", "expires")
_HERE = ("repo", "branch", "project")
_OWN_ID = re.compile(r"[0-9a-f]{20}(?:@.+)?")


def read(job: Import) -> Iterator[Found]:
    return with_distinct_keys(_in_folder(job))


def _in_folder(job: Import) -> Iterator[Found]:
    if not (folder := Path(job.path)).is_dir():
        raise NotFound(f"{folder} is not a folder. If it is an archive, unpack it first.")
    listing = list(files_in(folder))
    yield from (its for its in listing if isinstance(its, LeftOut))
    paths, journals = [its for its in listing if isinstance(its, Path)], dict[str, Any]()
    if is_ours := (journal := folder / EXPORTED_JOURNAL).exists():
        yield from each_line(journal, lambda where, fields: _journaled(where, fields, journals))
        stored = [its for its in paths if its == folder / SCHEMA or its.is_relative_to(folder / "raw")]
        yield from (Copy(str(its), its.relative_to(folder).as_posix()) for its in stored)
        paths = sorted({*paths} - {*stored, journal})
    notes = [its for its in paths if its.suffix.lower() in MARKDOWN]
    if not (notes or is_ours):
        raise NotFound(f"{folder} holds no Markdown file. From Notion, export as Markdown and CSV.")
    pages: list[notion.Page] = []
    for path in notes:
        if notion.PAGE.fullmatch(path.stem) and not is_ours:
            for its in guarded(path, _page(path)):
                if isinstance(its, notion.Page):
                    pages.append(its)
                else:
                    yield its
        else:
            yield from guarded(path, _memory(path, path.relative_to(folder), journals))
    vault = notion.Vault(pages, job.scope)
    for page in pages:
        yield from guarded(page.path, vault.lines(page))
    # A database's table repeats the pages in the folder beside it.
    if others := [its.name for its in sorted({*paths} - {*notes}) if not (pages and its.suffix.lower() == ".csv")]:
        yield Note(f"Only Markdown is read, and not {', '.join(others[:5])}{' and more' * (len(others) > 5)}.")


def _journaled(where: str, given: Any, journals: dict[str, Any]) -> Iterator[Line]:
    if "journal" in (fields := shaped(given, dict[str, Any])):
        journals[str(fields.get("id"))] = fields["journal"]
    else:
        yield Line(where, fields)


def _page(path: Path) -> Iterator[notion.Page]:
    text = text_of(path)
    is_row = _is_database(path.parent) or re.search(r"(?im)^(?:kind|predicate): ", text[:2_000]) is not None
    yield notion.page_of(path, text, is_row=is_row)


@functools.cache
def _is_database(folder: Path) -> bool:
    name = re.sub(r" ?[0-9a-f]{32}$", "", folder.name)
    return any(its.suffix.lower() == ".csv" and its.name.startswith(name) for its in folder.parent.iterdir())


def _memory(path: Path, name: Path, journals: dict[str, Any]) -> Iterator[Found]:
    whole = text_of(path)
    try:
        header, text = lorekit.parse(whole) or ({}, whole)
    except Invalid:
        if journals:
            raise
        header = {}
    if not header:
        # Lines of `---` that hold no fields are rules across the page.
        text = whole
    if len(text.encode()) > limits.TEXT_BYTES:
        raise Invalid("It is larger than a memory may be, 64 KiB. `lorectl watch add` makes such documents searchable.")
    fields: dict[str, Any] = {"kind": "note", "key": name.with_suffix("").as_posix(), "recurrences": 1, "text": text}
    others, is_exported = {}, _OWN_ID.fullmatch(said(header.get("id"))) and "scope" in header
    for field, given in header.items():
        value = _typed(said(given).lower() if field in _CHOICES else given, _SHAPES.get(field, Any))
        if given in (None, ""):
            continue
        if field in _SHAPES if is_exported else _means_the_same(field, value):
            fields[field] = value
        else:
            others[field] = given
    for field in (its for its in others if its in (*_DATES, "scope")):
        yield Note(f"Where `{field}` cannot be read, it has no effect and is kept in `extra`.")
    if any(len(its) > limits.DETAIL_CHARACTERS for its in extra_of(others).values()):
        fields["text"] = whole
    elif others:
        fields["extra"] = extra_of(others) | shaped(fields.get("extra", {}), dict[str, Any])
    yield Line(str(path), fields | {"journal": journals.get(str(header.get("id")), [])})


def _means_the_same(field: str, value: Any) -> bool:
    """A person's own notes may use Lore's words for anything."""
    if field in _CHOICES:
        return value in _CHOICES[field]
    try:
        if field in _DATES:
            return moment_of(value) is not None
        if field == "scope":
            return said(value).lower() in _HERE or bool(scopes.parse_scope(said(value)))
    except Invalid:
        return False
    return len(said(value)) <= limits.TITLE_CHARACTERS if field == "title" else field in ("key", "tags", "paths")


def _typed(value: Any, shape: Any) -> Any:
    """YAML leaves every value a text, and people write a list of one without its brackets."""
    for attempt in (value, said(value), listed(value)):
        try:
            return msgspec.to_builtins(msgspec.convert(attempt, shape, strict=False))
        except msgspec.ValidationError:
            continue
    return value
