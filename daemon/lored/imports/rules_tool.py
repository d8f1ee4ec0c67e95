"""Imports the rules tool's store, `~/.lore`: a folder for each project, with `rules.json` and `usage.json`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.imports.found import Found, FoundLine, FoundSetting, Import, Note, ProjectFolder
from lored.imports.reading import all_or_left_out, left_out, parse_json, read_text, with_distinct_keys
from lored.imports.values import as_text, as_time, as_type, extra_of, iso_times, without_empty
from lored.model import scopes
from lored.model.coverage import section_of
from lored.model.errors import Invalid, LoreError, NotFound
from lored.model.graph.claims import slug

_STATES = {"active": "active", "pending": "waiting"}
# In `usage.json`, a number with more digits than this is a Unix time, and not a count.
_COUNT_DIGITS = 9
# How often a rule was given to an agent, and when it last was.
_Use = tuple[int, datetime | None]


class _Coverage(Struct):
    type: str
    value: str = ""


class _Rule(Struct):
    text: str
    id: str | int = ""
    scope: dict[str, Any] | str = "global"
    status: str = "active"
    source: str = ""
    evidence: str = ""
    created: str = ""
    hits: int = 0
    refs: list[str] = []
    always: bool = False
    title: str = ""
    triggers: list[str] = []
    tagged: str = ""
    auto: str | bool = ""


class _Project(Struct):
    name: str = ""
    root: str = ""


def read(job: Import) -> Iterator[Found]:
    home = Path(job.path)
    home = home.parent if home.name == "rules.json" else home
    if not (rule_files := [*home.glob("rules.json"), *sorted(home.glob("*/rules.json"))]):
        raise NotFound(f"{home} holds no rules.json. Name the tool's home, or one project's folder in it.")
    if (config := home / "config.json").exists():
        yield from all_or_left_out(config, _settings(config))
    for path in rule_files:
        yield from with_distinct_keys(all_or_left_out(path, _project(path)))


def _settings(path: Path) -> Iterator[Found]:
    config = _read_object(path)
    approval = slug(as_text(config.get("approval"))) or "auto"
    limit = config.get("auto_limit") if approval.startswith("auto") else 0
    settings = {"map_projects": config.get("auto_register"), "rules.per_session": limit}
    yield from (FoundSetting(str(path), key, value) for key, value in settings.items() if value is not None)


def _read_object(path: Path) -> dict[str, Any]:
    return as_type(parse_json(read_text(path)), dict[str, Any]) if path.exists() else {}


def _read_usage(path: Path, usage: dict[str, _Use]) -> Iterator[Found]:
    """Fill `usage`, by rule id, and yield what cannot be read."""
    for id_, value in _read_object(path).items():
        try:
            usage[id_] = _parse_use(value)
        except LoreError as error:
            yield left_out(f"{path}, rule {id_}", error)


def _project(path: Path) -> Iterator[Found]:
    try:
        project = as_type(_read_object(path.with_name("project.json")), _Project)
    except Invalid as error:
        raise Invalid(f"Its project.json is needed too. {error}") from None
    # If `usage.json` cannot be read, the rules are still imported, without their counts.
    usage: dict[str, _Use] = {}
    usage_file = path.with_name("usage.json")
    yield from all_or_left_out(usage_file, _read_usage(usage_file, usage))
    root = Path(project.root)
    scope = f"project::{scopes.name_part(project.name or path.parent.name)}"
    place = {"cwd": project.root} if root.is_absolute() and (root / ".git").exists() else {"scope": scope}
    if "scope" in place and root.is_absolute() and root.is_dir():
        yield ProjectFolder(project.root, scope)
    document = parse_json(read_text(path))
    rules = as_type(document, dict[str, Any]).get("rules") if isinstance(document, dict) else document
    for number, value in enumerate(as_type(rules, list[Any]), 1):
        where = f"{path}, rule {number}"
        yield from all_or_left_out(where, _rule(where, value, place, usage))
    if path.with_name("review-ledger.json").exists():
        yield Note("The ledger of review comments is not taken, so one that you dismissed may be proposed once more.")


def _rule(where: str, value: Any, place: dict[str, str], usage: dict[str, _Use]) -> Iterator[FoundLine]:
    rule = as_type(value, _Rule)
    if (status := _STATES.get(rule.status.strip().lower())) is None:
        raise Invalid("Its `status` is neither active nor pending. Mend it, and import again.")
    created = as_time(rule.created)
    others = {name: raw for name, raw in as_type(value, dict[str, Any]).items() if name not in _Rule.__struct_fields__}
    fields = {
        "kind": "rule",
        "status": status,
        "recurrences": 1,
        "provenance": {"kind": "agent" if rule.source.lower() == "agent" else "person"},
        **_coverage_fields(rule.scope),
        "key": str(rule.id),
        "title": rule.title,
        "evidence": rule.evidence,
        "links": rule.refs,
        "always": rule.always,
        "triggers": rule.triggers,
        "automatic": bool(rule.auto),
        **iso_times(created=created, updated=created),
        "extra": extra_of({"source": rule.source, "tagged": rule.tagged} | others),
    }
    count, last_used = usage.get(str(rule.id).lower(), (0, None))
    fields = {"text": rule.text} | place | without_empty(fields)
    yield FoundLine(where, fields, uses=max(count, rule.hits), last_used=last_used or created)


def _coverage_fields(scope: dict[str, Any] | str) -> dict[str, Any]:
    """Translate a rule's `scope`, which says what files it covers, into Lore's `section` or `paths`."""
    coverage = _Coverage(*scope.split(":", 1)) if isinstance(scope, str) else as_type(scope, _Coverage)
    kind, value = coverage.type.strip().lower(), coverage.value.strip()
    if kind == "global":
        return {}
    if kind not in ("section", "glob") or not value:
        raise Invalid("Its `scope` is not global, a section or a glob. Mend it, and import again.")
    if kind == "section" and section_of(f"{value}/_") == value:
        return {"section": value}
    return {"paths": [value if kind == "glob" else f"{value}/**"]}


def _parse_use(use: Any) -> _Use:
    """Read a count and perhaps a date. The fields' names are undocumented, so each is recognised by its value."""
    texts = [as_text(value).removesuffix(".0") for value in (use.values() if isinstance(use, dict) else [use])]
    counts = [text for text in texts if text.isdecimal() and len(text) <= _COUNT_DIGITS]
    dates = filter(None, (as_time(text) for text in texts if text not in counts))
    return max(map(int, counts), default=0), max(dates, default=None)
