"""Imports a Notion export. Pages' properties are taken to mean what they do in the vault tool (`worthmining/lore`)."""

import functools
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lored.imports.claiming import claim_line
from lored.imports.found import Found, FoundLine
from lored.imports.reading import all_or_left_out, read_text
from lored.imports.values import as_list, as_time, extra_of, iso_times, without_empty
from lored.model import limits, scopes, vault
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, Claim, Ref, ToldClaim, slug, snake_name
from lored.model.graph.page_values import parse_written_day
from lored.model.graph.schema import CONCEPT
from lored.model.memories import record_id, shorten
from lored.model.screen import sanitize

# The name of a page's file or a database's folder: the title, then the id.
PAGE = re.compile(r"(.*?) ?([0-9a-f]{32})", re.IGNORECASE)
_PROPERTY = re.compile(r"([^\W\d][\w ]{0,39}): (.*)")
# A property's link to another page: that page's title, then its file or URL, which holds its id.
_RELATION = re.compile(r"(?:^|, )(.*?) \(\S*([0-9a-f]{32})\S*?\)(?=, |$)", re.IGNORECASE)


class NotionPage(NamedTuple):
    path: Path
    id: str
    title: str
    properties: dict[str, str]
    body: str

    @property
    def database(self) -> str:
        match = PAGE.fullmatch(self.path.parent.name)
        return slug(match[1] if match else self.path.parent.name)


class _Properties(dict[str, str]):
    """The properties of a page that have not been used yet. Those left at the end go to the memory's `extra`."""

    def take(self, *names: str) -> str:
        """Remove all of these properties, and return the first one that has a value."""
        return next(filter(None, [self.pop(name, "") for name in names]), "")


def read_page(path: Path) -> NotionPage:
    """Parse a page's file: a title, then a line for each property if the page is a database's row, then the body."""
    text = read_text(path)
    is_row = _is_database(path.parent) or re.search(r"(?im)^(?:kind|predicate): ", text[:2_000])
    name = PAGE.fullmatch(path.stem)
    assert name
    first, _, rest = text.strip().partition("\n")
    title, rest = (first[2:].strip(), rest.strip()) if first.startswith("# ") else (name[1], text.strip())
    block, _, body = rest.partition("\n\n")
    properties: dict[str, str] = {}
    for line in block.split("\n") if is_row and _PROPERTY.match(block) else ():
        if match := _PROPERTY.fullmatch(line):
            properties[snake_name(match[1])] = match[2].strip()
        else:
            properties[next(reversed(properties))] += f" {line.strip()}"
    return NotionPage(path, name[2].lower(), title, properties, body.strip() if properties else rest)


@functools.cache
def _is_database(folder: Path) -> bool:
    name = re.sub(r" ?[0-9a-f]{32}$", "", folder.name)
    return any(path.suffix.lower() == ".csv" and path.name.startswith(name) for path in folder.parent.iterdir())


def _linked_titles(value: str) -> list[str]:
    """The titles of the pages that a property links to. If it has no links, its comma-separated items."""
    return [title for title, _ in _RELATION.findall(value)] or as_list(value)


class Vault:
    """All the pages of an export. They are translated together, because they link to each other."""

    def __init__(self, pages: list[NotionPage], scope: str | None) -> None:
        """Every page goes to `scope` if that is given, and otherwise to the scope of its own project."""
        self._pages = pages
        self._scope = scope
        self._pages_by_id = {page.id: page for page in pages}
        self._keys: dict[str, str] = {}
        used_keys = set[tuple[str, str]]()
        for page in pages:
            # The cut leaves room for the suffix that makes a repeated key unique.
            key = sanitize(page.properties.get("topic_key", ""))[: limits.KEY_CHARACTERS - 9]
            if not key or (self._scope_of(page), key) in used_keys:
                key = f"{key or slug(sanitize(page.title))[:48].strip('-')}-{page.id[-8:]}".lstrip("-")
            used_keys.add((self._scope_of(page), key))
            self._keys[page.id] = key

    def lines(self) -> Iterator[Found]:
        for page in self._pages:
            if "predicate" in page.properties:
                yield from all_or_left_out(page.path, self._fact(page))
            elif page.database == "entities":
                yield from all_or_left_out(page.path, self._entity(page))
            elif page.body or page.database not in ("projects", "topics") or "description" in page.properties:
                yield from all_or_left_out(page.path, self._memory(page))

    def _scope_of(self, page: NotionPage) -> str:
        projects = [page.title] if page.database == "projects" else _linked_titles(page.properties.get("project", ""))
        everywhere = len(projects) != 1 or page.properties.get("scope_kind", "").lower() in ("global", "team")
        return self._scope or (scopes.GLOBAL if everywhere else f"project::{scopes.name_part(projects[0])}")

    def _linked_records(self, value: str) -> list[str]:
        """The ids that Lore will give to the memories of the pages that a property links to."""
        pages = (self._pages_by_id.get(id_.lower()) for _, id_ in _RELATION.findall(value))
        return [record_id(OWN_NAMESPACE, self._scope_of(page), self._keys[page.id]) for page in pages if page]

    def _memory(self, page: NotionPage) -> Iterator[FoundLine]:
        properties = _Properties(page.properties)
        kind = vault.KINDS.get(properties.get("kind", "note").lower(), "note")
        if properties.get("source", "").lower() == "digest":
            kind = "digest"
        progress = slug(properties.take("task_state"))
        fields = _common_fields(page.title, progress, properties) | _pin_fields(properties)
        text = page.body or properties.get("synopsis") or properties.take("description") or page.title
        if kind == "task":
            fields |= vault.progress_of(progress, properties.take("blocked_by")) | {"due": fields.pop("review_by")}
        if kind == "decision":
            alternatives = properties.take("alternatives")
            fields["alternatives"] = [alternatives] if alternatives else []
            fields["consequences"] = properties.take("consequences")
        if kind in ("decision", "procedure"):
            fields["supersedes"] = self._linked_records(properties.take("supersedes"))
        if kind == "state":
            fields["subject"] = self._keys[page.id].removeprefix("state/")
        if kind == "procedure":
            fields["steps"] = _steps(text) or [page.title]
            fields["sources"] = self._linked_records(properties.get("affects", ""))
        required = {"scope": self._scope_of(page), "key": self._keys[page.id], "kind": kind, "text": text}
        yield FoundLine(str(page.path), required | without_empty(fields | {"extra": _extra(properties)}))

    def _claim_line(self, page: NotionPage, claim: Claim) -> FoundLine:
        sources = _linked_titles(page.properties.get("source", "")) or ["the vault"]
        told = ToldClaim(OWN_NAMESPACE, self._scope_of(page), claim, source=sources[0], extracted=True)
        time = as_time(page.properties.get("observed_at") or page.properties.get("created")) or datetime.now(UTC)
        return claim_line(str(page.path), told, "vault", time)

    def _entity(self, page: NotionPage) -> Iterator[FoundLine]:
        entity = Ref(page.title, CONCEPT)
        yield self._claim_line(page, Claim(subject=entity, predicate=IS))
        for alias in as_list(page.properties.get("aliases")):
            yield self._claim_line(page, Claim(subject=entity, predicate=ALIAS, value=alias))
        for name in ("kind", "description"):
            if value := page.properties.get(name):
                yield self._claim_line(page, Claim(subject=entity, predicate=name, value=value))

    def _fact(self, page: NotionPage) -> Iterator[FoundLine]:
        properties = page.properties
        relation = snake_name(sanitize(properties["predicate"]))
        if vault.audience_of(properties.get("scope_kind", "").lower() or None, properties.get("scope_key")):
            raise Invalid("It is for one reader, and a fact in Lore has no audience. Save it as a memory.")
        subject = Ref(properties.get("subject") or page.title, CONCEPT)
        object_ = Ref(properties.get("object", ""), CONCEPT)
        if not (object_.slug and subject.slug and relation):
            raise Invalid("It is a fact with no subject or no object. Mend it, and import again.")
        dates = map(properties.get, ("valid_from", "valid_until", "review_by"))
        start, end, review = (parse_written_day(text) if text else None for text in dates)
        claim = Claim(
            subject=subject,
            predicate=f"{relation}_of" if relation in (IS, ALIAS, SAME_AS, SUGGESTION) else relation,
            object=object_,
            start=start,
            end=end,
            confidence=vault.CONFIDENCES.get(properties.get("confidence", "").lower(), 1.0),
        )
        yield from (self._claim_line(page, Claim(subject=entity, predicate=IS)) for entity in (subject, object_))
        yield self._claim_line(page, claim)
        if review:
            yield self._claim_line(page, replace(claim, action="review", review_by=review))


def _common_fields(title: str, progress: str, properties: _Properties) -> dict[str, Any]:
    """The fields that memories of every kind have. `progress` is a task's state, or empty."""
    take = properties.take
    status = properties.get("status", "").lower()
    created = as_time(take("created", "created_time", "created_at"))
    updated = as_time(take("last_edited_time", "updated"))
    expires = as_time(take("expires_at"))
    event = properties.get("expires_on", "")
    count = take("revision_count")
    return {
        "title": shorten(title, limits.TITLE_CHARACTERS),
        "status": vault.STATES.get(progress if progress and status != "proposed" else status, "active"),
        "tags": as_list(take("tags")),
        "entities": _linked_titles(take("entity")),
        "audience": vault.audience_of(take("scope_kind").lower() or None, take("scope_key")),
        "review_by": take("review_by"),
        **iso_times(created=created, updated=updated or created, expires=expires and expires + timedelta(days=1)),
        "until": vault.event_of(event) if event.startswith("pr-closed:") else None,
        "recurrences": max(int(count), 1) if count.isdecimal() else 1,
        "provenance": without_empty({"kind": "import", "host": take("agent"), "session": take("session")}),
    }


def _pin_fields(properties: _Properties) -> dict[str, Any]:
    if properties.take("pinned").lower() not in ("yes", "true"):
        return {}
    priority = properties.take("pinned_priority")
    return {
        "pinned": True,
        "priority": min(max(int(priority), -1_000), 1_000) if re.fullmatch(r"-?\d{1,9}", priority) else 0,
        "read_only": properties.take("mutability").lower() == "read-only",
        "pinned_for": vault.readers_of(properties.take("audience")),
    }


def _extra(properties: _Properties) -> dict[str, str]:
    """Make a memory's `extra` of the unused properties, with each link reduced to its title."""
    links = {name: ", ".join(_linked_titles(value)) for name, value in properties.items() if _RELATION.search(value)}
    extra = extra_of(properties | links)
    return {name: shorten(value, limits.DETAIL_CHARACTERS) for name, value in extra.items() if name != "topic_key"}


def _steps(text: str) -> list[str]:
    """The items of the list under the heading "Steps"."""
    section = re.search(r"(?ims)^#+ Steps$(.*?)(?=^#|\Z)", text)
    return re.findall(r"(?m)^(?:\d+[.)]|[-*]) +(.+)$", section[1])[: limits.LABELS] if section else []
