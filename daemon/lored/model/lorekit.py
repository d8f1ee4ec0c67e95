"""A memory as a Markdown file in LoreKit's format: a line of `name: JSON` for each field, and then the text."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from lored.model import frontmatter
from lored.model.comments import escape_comments
from lored.model.details import Details
from lored.model.errors import Invalid
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory

_BLOCK = re.compile(r"\A\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_META = re.compile(r"\s*<!--\s{0,9}meta:((?:(?!-->|<!--).){1,1900})-->[ \t]*\n?", re.DOTALL)
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


def has_conflict(text: str) -> bool:
    return _CONFLICT.search(text) is not None


def parse(text: str) -> tuple[dict[str, Any], str] | None:
    """Return a file's header fields and its text, or None for a file without a header, such as a README."""
    text = re.sub(r"\r\n?", "\n", text)
    if not (block := _BLOCK.match(text)):
        if text.lstrip().startswith("---"):
            raise Invalid("its header has no closing `---`")
        return None
    fields = {}
    needs_yaml = False
    for line in (block[1] or "").split("\n"):
        name, _, value = line.partition(":")
        try:
            fields[name.strip().lower()] = json.loads(value)
        except (ValueError, RecursionError):
            needs_yaml |= bool(line.strip())
    # A header that was edited by hand may have YAML that is not JSON, such as `tags: [a, b]`.
    yaml_fields = frontmatter.split(text.lstrip())[0] if needs_yaml else {}
    return yaml_fields | fields, text[block.end() :].removesuffix("\n")


def render(memory: Memory, before: dict[str, Any]) -> str:
    """Format a memory as a file. `before` is the file's current header, whose unknown fields are preserved."""
    assert memory.published
    origin = memory.provenance
    updated = format_time(memory.published)
    standard = {
        "scope": memory.scope,
        "key": memory.key,
        "tags": list(memory.tags),
        "source_agent": origin and origin.host,
        "trigger": before.get("trigger"),
        "created": before.get("created") or format_time(memory.created),
        "updated": updated,
        "archived_at": updated if memory.status != ACTIVE else None,
        "origin_repo": memory.scope.removeprefix("repo::"),
        "origin_branch": (origin and origin.branch) or before.get("origin_branch"),
        "origin_commit": (origin and origin.commit) or before.get("origin_commit"),
        "origin_pr": before.get("origin_pr"),
        "expires_at": memory.expires and format_time(memory.expires),
        "seen_count": before.get("seen_count", 1),
    }
    # Lore's own fields, which LoreKit ignores.
    own = {"title": memory.own_title, "kind": memory.kind != "lesson" and memory.kind, "paths": list(memory.paths)}
    own |= dict.fromkeys(Details.__struct_fields__) | memory.details.non_default_fields
    others = {name: value for name, value in before.items() if name not in standard and name not in own}
    fields = standard | {name: value for name, value in own.items() if value} | others
    lines = (
        f"{name}: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}" for name, value in fields.items()
    )
    # LoreKit parses with JavaScript's regexes, which take U+2028 and U+2029 for the end of a line.
    header = "\n".join(lines).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")
    return f"---\n{header}\n---\n{escape_comments(memory.text)}\n"


def folder_for(scope: str) -> list[str]:
    parts = ["repo", *scope.removeprefix("repo::").split("/")]
    cleaned = (re.sub(r"[^A-Za-z0-9._-]+", "-", part).strip("-") for part in parts)
    return [part if part.strip(".") else "_" for part in cleaned]


def stem_for(key: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", key.lower()).strip("-")[:80] or "entry"


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def split_meta(value: str) -> tuple[str, str]:
    """Split a lesson into its text and its leading `<!-- meta: … -->`, which Lore keeps as a visible field."""
    match = _META.match(value)
    return (value[match.end() :], match[1].strip()) if match and value[match.end() :].strip() else (value, "")


def join_meta(text: str, meta: str | None) -> str:
    return f"<!-- meta: {meta} -->\n{text}" if meta else text
