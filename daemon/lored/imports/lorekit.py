"""LoreKit's store: a Markdown file for each lesson, in a home tier and perhaps a project's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace

from lored.imports.found import Found, Import, LeftOut, Line, Note, Setting
from lored.imports.reading import extra_of, files_in, guarded, json_of, listed, moment_of, said, text_of, without_empty
from lored.model import lorekit, scopes
from lored.model.errors import Invalid, NotFound
from lored.model.memories import Kind
from lored.model.screen import normalise
from lored.system.config.lorekit import translated

# Lore's own, in a file that it has written.
_OWN = ("title", "paths")
_TAKEN = ("scope", "key", "tags", "created", "updated", "expires_at", "seen_count", "kind", *_OWN)
_CODE = re.compile(r"(?ms)^(```|~~~).*?^\1")


def read(job: Import) -> Iterator[Found]:
    home = Path(job.path)
    home = home / ".lorekit" if (home / ".lorekit").is_dir() else home
    if (config := home / "config.json").exists():
        yield from guarded(config, _settings(config))
    lessons: dict[tuple[str, str], list[Line]] = {}
    for tier in dict.fromkeys([*map(Path, job.parts.values()), home]):
        found = [its for path in files_in(tier) for its in _in_file(path, tier)]
        yield from (its for its in found if not isinstance(its, Line))
        for line in sorted((its for its in found if isinstance(its, Line)), key=_updated, reverse=True):
            name = normalise(line.fields.get("key") or line.fields["text"])
            lessons.setdefault((line.fields["scope"], name), []).append(line)
    if not (lessons or config.exists() or any(home.rglob("*.md"))):
        raise NotFound(f"{home} holds no LoreKit store. Name the folder that has global/, repo/ or project/.")
    for (_, key), (first, *shadowed) in lessons.items():
        yield first
        for number, line in enumerate(shadowed, 2):
            if "key" in line.fields and line.fields["text"] != first.fields["text"]:
                retired = {"key": f"{key}~{number}", "status": "archived", "reason": "Another file had the same key."}
                yield replace(line, fields=line.fields | retired)
                yield Note(f"{line.where} has the key of {first.where}, so it is archived as {key}~{number}.")


def _updated(line: Line) -> str:
    return str(line.fields.get("updated", ""))


def _settings(path: Path) -> Iterator[Found]:
    settings, others = translated(json_of(text_of(path)))
    yield from (Setting(str(path), key, value) for key, value in settings.items())
    if others := [name for name in others if name != "telemetry.disabled"]:
        yield Note(f"These settings have no counterpart: {', '.join(others)}.")


def _in_file(path: Path | LeftOut, tier: Path) -> Iterator[Found]:
    if isinstance(path, LeftOut):
        yield path
    elif path.suffix.lower() == ".md" and path != tier / "README.md":
        yield from guarded(path, _lesson(path, in_repository=(tier.parent / ".git").exists()))


def _lesson(path: Path, *, in_repository: bool) -> Iterator[Found]:
    # A lesson about merging may show the markers in a block of code.
    if lorekit.has_conflict(_CODE.sub("", whole := text_of(path))):
        raise Invalid("It has conflict markers. Finish the merge, and import again.")
    if (parsed := lorekit.parse(whole)) is None:
        raise Invalid("It has no header between two lines of `---`, so it is no lesson.")
    header, (text, meta) = parsed[0], lorekit.split_meta(parsed[1])
    if not said(header.get("scope")):
        raise Invalid("Its header has no `scope`, so it is no lesson. `lorectl import markdown` takes plain notes.")
    created, updated, archived = map(moment_of, map(header.get, ("created", "updated", "archived_at")))
    others, expires = {name: value for name, value in header.items() if name not in _TAKEN}, None
    try:
        expires = moment_of(header.get("expires_at"))
    except Invalid:
        others["expires_at"] = header["expires_at"]
        yield Note(f"The `expires_at` of {path} is no date, so it never expires, as in LoreKit.")
    # A hosted lesson has kinds of its own, such as `bus`.
    if (kind := said(header.get("kind")).lower()) not in get_args(Kind):
        kind, others["kind"] = "", kind
    if not (count := said(header.get("seen_count")).removesuffix(".0") or "1").isdecimal():
        raise Invalid("Its `seen_count` is not a whole number. Mend it, and import again.")
    scope, agent, repository = (
        _scope(header.get("scope")),
        said(header.get("source_agent")),
        said(header.get("origin_repo")),
    )
    origin = {
        "kind": "agent" if agent else "import",
        "host": agent,
        "repository": repository and f"repo::{repository.lower()}",
        "branch": said(header.get("origin_branch")),
        "commit": said(header.get("origin_commit")),
    }
    fields: dict[str, Any] = {
        **{name: header.get(name) for name in _OWN},
        "kind": kind,
        "key": said(header.get("key")),
        "tags": listed(header.get("tags")),
        "created": created and created.isoformat(),
        "updated": (time := updated or created) and time.isoformat(),
        "expires": expires and expires.isoformat(),
        "status": archived and "archived",
        "recurrences": max(int(count), 1),
        "provenance": without_empty(origin),
        "extra": extra_of(others | {"meta": meta, "archived_at": archived and lorekit.time_of(archived)}),
        "published": in_repository and scopes.kind_of(scope) in ("repo", "branch"),
    }
    yield Line(str(path), {"scope": scope, "text": text} | without_empty(fields))


def _scope(value: object) -> str:
    """LoreKit's local server checks nothing, so a store can hold `Repo:acme/shop`."""
    return scopes.parse_scope(re.sub(r"(?<!:):(?!:)", "::", said(value)))
