"""The rules tool's store: a folder for each project, with `rules.json` and `usage.json`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from lored.imports.found import Folder, Found, Import, Line, Note, Setting
from lored.imports.reading import (
    extra_of,
    guarded,
    json_of,
    moment_of,
    said,
    shaped,
    text_of,
    with_distinct_keys,
    without_empty,
)
from lored.model import scopes
from lored.model.coverage import section_of
from lored.model.errors import Invalid, NotFound
from lored.model.graph.claims import slug

_STATES = {"active": "active", "pending": "waiting"}
# A longer number is a time.
_COUNT_DIGITS = 9
# How often, and when last.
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
    if not (lists := [*home.glob("rules.json"), *sorted(home.glob("*/rules.json"))]):
        raise NotFound(f"{home} holds no rules.json. Name the tool's home, or one project's folder in it.")
    if (config := home / "config.json").exists():
        yield from guarded(config, _settings(config))
    for path in lists:
        yield from with_distinct_keys(guarded(path, _project(path)))


def _settings(path: Path) -> Iterator[Found]:
    given = _object_in(path)
    limit = given.get("auto_limit") if (slug(said(given.get("approval"))) or "auto").startswith("auto") else 0
    settings = {"map_projects": given.get("auto_register"), "rules.per_session": limit}
    yield from (Setting(str(path), key, value) for key, value in settings.items() if value is not None)


def _object_in(path: Path) -> dict[str, Any]:
    return shaped(json_of(text_of(path)), dict[str, Any]) if path.exists() else {}


def _usage(path: Path, uses: dict[str, _Use]) -> Iterator[Found]:
    def counted(id_: str, use: Any) -> Iterator[Found]:
        uses[id_] = _use(use)
        yield from ()

    for id_, use in _object_in(path).items():
        yield from guarded(f"{path}, rule {id_}", counted(id_, use))


def _project(path: Path) -> Iterator[Found]:
    try:
        project = shaped(_object_in(path.with_name("project.json")), _Project)
    except Invalid as error:
        raise Invalid(f"Its project.json is needed too. {error}") from None
    # The rules are worth having without their counts.
    usage: dict[str, _Use] = {}
    yield from guarded(counts := path.with_name("usage.json"), _usage(counts, usage))
    root, scope = Path(project.root), f"project::{scopes.name_part(project.name or path.parent.name)}"
    place = {"cwd": project.root} if root.is_absolute() and (root / ".git").exists() else {"scope": scope}
    if "scope" in place and root.is_absolute() and root.is_dir():
        yield Folder(project.root, scope)
    rules = json_of(text_of(path))
    rules = shaped(shaped(rules, dict[str, Any]).get("rules") if isinstance(rules, dict) else rules, list[Any])
    for number, fields in enumerate(rules, 1):
        yield from guarded(where := f"{path}, rule {number}", _rule(where, fields, place, usage))
    if path.with_name("review-ledger.json").exists():
        yield Note("The ledger of review comments is not taken, so one that you dismissed may be proposed once more.")


def _rule(where: str, given: Any, place: dict[str, str], usage: dict[str, _Use]) -> Iterator[Line]:
    rule = shaped(given, _Rule)
    if (status := _STATES.get(rule.status.strip().lower())) is None:
        raise Invalid("Its `status` is neither active nor pending. Mend it, and import again.")
    created, by_agent = moment_of(rule.created), rule.source.lower() == "agent"
    others = {name: its for name, its in shaped(given, dict[str, Any]).items() if name not in _Rule.__struct_fields__}
    fields = {
        "key": str(rule.id),
        "title": rule.title,
        "evidence": rule.evidence,
        "links": rule.refs,
        "always": rule.always,
        "triggers": rule.triggers,
        "automatic": bool(rule.auto),
        "created": created and created.isoformat(),
        "updated": created and created.isoformat(),
        "extra": extra_of({"source": rule.source, "tagged": rule.tagged} | others),
    }
    fixed = {
        "kind": "rule",
        "status": status,
        "recurrences": 1,
        "provenance": {"kind": "agent" if by_agent else "person"},
    }
    count, last = usage.get(str(rule.id).lower(), (0, None))
    yield Line(
        where,
        {"text": rule.text} | place | fixed | _covering(rule.scope) | without_empty(fields),
        uses=max(count, rule.hits),
        last_used=last or created,
    )


def _covering(scope: dict[str, Any] | str) -> dict[str, Any]:
    coverage = _Coverage(*scope.split(":", 1)) if isinstance(scope, str) else shaped(scope, _Coverage)
    sort, value = coverage.type.strip().lower(), coverage.value.strip()
    if sort == "global":
        return {}
    if sort not in ("section", "glob") or not value:
        raise Invalid("Its `scope` is not global, a section or a glob. Mend it, and import again.")
    if sort == "section" and section_of(f"{value}/_") == value:
        return {"section": value}
    return {"paths": [value if sort == "glob" else f"{value}/**"]}


def _use(use: Any) -> _Use:
    """A count, alone or with a date. The tool's description does not name their fields, so they go by their looks."""
    values = [said(its).removesuffix(".0") for its in (use.values() if isinstance(use, dict) else [use])]
    counts = [its for its in values if its.isdecimal() and len(its) <= _COUNT_DIGITS]
    dates = filter(None, (moment_of(its) for its in values if its not in counts))
    return max(map(int, counts), default=0), max(dates, default=None)
