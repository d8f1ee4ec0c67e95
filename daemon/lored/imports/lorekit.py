"""Imports a LoreKit store: a Markdown file for each lesson, in LoreKit's home and perhaps in a project too."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from lored.imports.found import Found, FoundLine, FoundSetting, Import, Note, Skipped
from lored.imports.reading import all_or_left_out, parse_json, read_text, walk_files
from lored.imports.values import as_list, as_text, as_time, extra_of, iso_times, without_empty
from lored.model import lorekit, scopes
from lored.model.errors import Invalid, NotFound
from lored.model.memories import Kind
from lored.model.screen import normalise_name
from lored.system.config.lorekit import translate_settings

# The header fields that Lore adds when it writes a lesson's file.
_LORE_FIELDS = ("title", "paths")
# The header fields that are not copied to a memory's `extra`.
_MAPPED_FIELDS = ("scope", "key", "tags", "created", "updated", "expires_at", "seen_count", "kind", *_LORE_FIELDS)
_CODE_BLOCK = re.compile(r"(?ms)^(```|~~~).*?^\1")


def read(job: Import) -> Iterator[Found]:
    home = Path(job.path)
    home = home / ".lorekit" if (home / ".lorekit").is_dir() else home
    if (config := home / "config.json").exists():
        yield from all_or_left_out(config, _settings(config))
    # The lessons with each scope and key. The first of each list is the one that LoreKit serves.
    lessons: dict[tuple[str, str], list[FoundLine]] = {}
    for tier in dict.fromkeys([*map(Path, job.parts.values()), home]):
        items = list(_read_tier(tier))
        yield from (item for item in items if not isinstance(item, FoundLine))
        lines = [item for item in items if isinstance(item, FoundLine)]
        for line in sorted(lines, key=lambda line: line.fields.get("updated", ""), reverse=True):
            key = normalise_name(line.fields.get("key") or line.fields["text"])
            lessons.setdefault((line.fields["scope"], key), []).append(line)
    if not (lessons or config.exists() or any(home.rglob("*.md"))):
        raise NotFound(f"{home} holds no LoreKit store. Name the folder that has global/, repo/ or project/.")
    for (_, key), duplicates in lessons.items():
        yield from _archive_shadowed(key, *duplicates)


def _archive_shadowed(key: str, first: FoundLine, *shadowed: FoundLine) -> Iterator[Found]:
    """Yield the first lesson with a key as it is, and each later one that differs as archived, under a new key."""
    yield first
    for number, line in enumerate(shadowed, 2):
        if "key" in line.fields and line.fields["text"] != first.fields["text"]:
            archived = {"key": f"{key}~{number}", "status": "archived", "reason": "Another file had the same key."}
            yield replace(line, fields=line.fields | archived)
            yield Note(f"{line.where} has the key of {first.where}, so it is archived as {key}~{number}.")


def _settings(path: Path) -> Iterator[Found]:
    settings, others = translate_settings(parse_json(read_text(path)))
    yield from (FoundSetting(str(path), key, value) for key, value in settings.items())
    if others := [name for name in others if name != "telemetry.disabled"]:
        yield Note(f"These settings have no counterpart: {', '.join(others)}.")


def _read_tier(tier: Path) -> Iterator[Found]:
    for path in walk_files(tier):
        if isinstance(path, Skipped):
            yield path
        elif path.suffix.lower() == ".md" and path != tier / "README.md":
            yield from all_or_left_out(path, _lesson(path, in_repository=(tier.parent / ".git").exists()))


def _lesson(path: Path, *, in_repository: bool) -> Iterator[Found]:
    content = read_text(path)
    # A lesson about merging may show conflict markers in a code block.
    if lorekit.has_conflict(_CODE_BLOCK.sub("", content)):
        raise Invalid("It has conflict markers. Finish the merge, and import again.")
    if (parsed := lorekit.parse(content)) is None:
        raise Invalid("It has no header between two lines of `---`, so it is no lesson.")
    header, body = parsed
    text, meta = lorekit.split_meta(body)
    if not as_text(header.get("scope")):
        raise Invalid("Its header has no `scope`, so it is no lesson. `lorectl import markdown` takes plain notes.")
    created, updated, archived = (as_time(header.get(name)) for name in ("created", "updated", "archived_at"))
    others = {name: value for name, value in header.items() if name not in _MAPPED_FIELDS}
    try:
        expires = as_time(header.get("expires_at"))
    except Invalid:
        expires = None
        others["expires_at"] = header["expires_at"]
        yield Note(f"The `expires_at` of {path} is no date, so it never expires, as in LoreKit.")
    # LoreKit's hosted service has kinds that Lore lacks, such as `bus`.
    if (kind := as_text(header.get("kind")).lower()) not in get_args(Kind):
        others["kind"] = kind
        kind = ""
    count = as_text(header.get("seen_count")).removesuffix(".0") or "1"
    if not count.isdecimal():
        raise Invalid("Its `seen_count` is not a whole number. Mend it, and import again.")
    # LoreKit's local server does not validate scopes, so one may have single colons, as in `Repo:acme/shop`.
    scope = scopes.parse_scope(re.sub(r"(?<!:):(?!:)", "::", as_text(header["scope"])))
    fields: dict[str, Any] = {
        **{name: header.get(name) for name in _LORE_FIELDS},
        "kind": kind,
        "key": as_text(header.get("key")),
        "tags": as_list(header.get("tags")),
        **iso_times(created=created, updated=updated or created, expires=expires),
        "status": archived and "archived",
        "recurrences": max(int(count), 1),
        "provenance": without_empty(_provenance(header)),
        "extra": extra_of(others | {"meta": meta, "archived_at": archived and lorekit.format_time(archived)}),
        "published": in_repository and scopes.kind_of(scope) in ("repo", "branch"),
    }
    yield FoundLine(str(path), {"scope": scope, "text": text} | without_empty(fields))


def _provenance(header: dict[str, Any]) -> dict[str, str]:
    agent, repository = as_text(header.get("source_agent")), as_text(header.get("origin_repo"))
    return {
        "kind": "agent" if agent else "import",
        "host": agent,
        "repository": repository and f"repo::{repository.lower()}",
        "branch": as_text(header.get("origin_branch")),
        "commit": as_text(header.get("origin_commit")),
    }
