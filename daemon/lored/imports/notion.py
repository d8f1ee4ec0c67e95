"""A page of a Notion export: a title, a line for each property, and the body. The properties are the vault tool's."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from lored.imports.claiming import claim_line
from lored.imports.found import Line
from lored.imports.reading import extra_of, listed, moment_of, without_empty
from lored.model import limits, scopes, vault
from lored.model.caller import OWN_NAMESPACE
from lored.model.errors import Invalid
from lored.model.graph.claims import ALIAS, IS, SAME_AS, SUGGESTION, Claim, Ref, Told, slug, word
from lored.model.graph.rules import day_of
from lored.model.graph.schema import CONCEPT
from lored.model.memories import record_id, shorten
from lored.model.screen import stripped

PAGE = re.compile(r"(.*?) ?([0-9a-f]{32})", re.IGNORECASE)
_PROPERTY = re.compile(r"([^\W\d][\w ]{0,39}): (.*)")
# A relation to another page: its title, and its file or address.
_RELATION = re.compile(r"(?:^|, )(.*?) \(\S*([0-9a-f]{32})\S*?\)(?=, |$)", re.IGNORECASE)


class Page(NamedTuple):
    path: Path
    id: str
    title: str
    properties: dict[str, str]
    body: str

    @property
    def database(self) -> str:
        found = PAGE.fullmatch(self.path.parent.name)
        return slug(found[1] if found else self.path.parent.name)


def page_of(path: Path, text: str, *, is_row: bool) -> Page:
    """Only a row of a database has properties."""
    named = PAGE.fullmatch(path.stem)
    assert named
    first, _, rest = text.strip().partition("\n")
    title, rest = (first[2:].strip(), rest.strip()) if first.startswith("# ") else (named[1], text.strip())
    block, _, body = rest.partition("\n\n")
    properties: dict[str, str] = {}
    for line in block.split("\n") if is_row and _PROPERTY.match(block) else ():
        if found := _PROPERTY.fullmatch(line):
            properties[word(found[1])] = found[2].strip()
        else:
            properties[next(reversed(properties))] += f" {line.strip()}"
    return Page(path, named[2].lower(), title, properties, body.strip() if properties else rest)


def _related(value: str) -> list[tuple[str, str]]:
    return [(title, id_.lower()) for title, id_ in _RELATION.findall(value)] or [(its, "") for its in listed(value)]


class Vault:
    def __init__(self, pages: list[Page], scope: str | None) -> None:
        """With `scope`, everything goes there, and otherwise to its project."""
        self._pages, self._scope = {page.id: page for page in pages}, scope
        self._keys: dict[str, str] = {}
        taken = set[tuple[str, str]]()
        for page in pages:
            key = _topic_key(page)
            if not key or (self._scope_of(page), key) in taken:
                key = f"{key or slug(stripped(page.title))[:48].strip('-')}-{page.id[-8:]}".lstrip("-")
            taken.add((self._scope_of(page), key))
            self._keys[page.id] = key

    def lines(self, page: Page) -> Iterator[Line]:
        if "predicate" in page.properties:
            yield from self._fact(page)
        elif page.database == "entities":
            yield from self._entity(page)
        elif page.body or page.database not in ("projects", "topics") or "description" in page.properties:
            yield Line(str(page.path), self._memory(page))

    def _scope_of(self, page: Page) -> str:
        projects = [(page.title, "")] if page.database == "projects" else _related(page.properties.get("project", ""))
        everywhere = len(projects) != 1 or page.properties.get("scope_kind", "").lower() in ("global", "team")
        return self._scope or (scopes.GLOBAL if everywhere else f"project::{scopes.name_part(projects[0][0])}")

    def _records(self, value: str) -> list[str]:
        pages = (self._pages[id_] for _, id_ in _related(value) if id_ in self._pages)
        return [record_id(OWN_NAMESPACE, self._scope_of(page), self._keys[page.id]) for page in pages]

    def _memory(self, page: Page) -> dict[str, Any]:
        given = dict(page.properties)

        def take(*names: str) -> str:
            return next(filter(None, [given.pop(name, "") for name in names]), "")

        kind = vault.KINDS.get(given.get("kind", "note").lower(), "note")
        kind = "digest" if given.get("source", "").lower() == "digest" else kind
        progress, state = slug(take("task_state")), given.get("status", "").lower()
        created, updated = (
            moment_of(take("created", "created_time", "created_at")),
            moment_of(take("last_edited_time", "updated")),
        )
        expires, event = moment_of(take("expires_at")), given.get("expires_on", "")
        fields: dict[str, Any] = {
            "title": shorten(page.title, limits.TITLE_CHARACTERS),
            "status": vault.STATES.get(progress if progress and state != "proposed" else state, "active"),
            "tags": listed(take("tags")),
            "entities": [title for title, _ in _related(take("entity"))],
            "audience": vault.audience_of(take("scope_kind").lower() or None, take("scope_key")),
            "review_by": take("review_by"),
            "created": created and created.isoformat(),
            "updated": (time := updated or created) and time.isoformat(),
            "expires": expires and (expires + timedelta(days=1)).isoformat(),
            "until": event.startswith("pr-closed:") and vault.event_of(event),
            "recurrences": int(count) if (count := take("revision_count")).isdecimal() and int(count) else 1,
            "provenance": without_empty({"kind": "import", "host": take("agent"), "session": take("session")}),
        }
        if take("pinned").lower() in ("yes", "true"):
            priority = take("pinned_priority")
            fields |= {
                "pinned": True,
                "priority": min(max(int(priority), -1_000), 1_000) if re.fullmatch(r"-?\d{1,9}", priority) else 0,
                "read_only": take("mutability").lower() == "read-only",
                "pinned_for": vault.readers_of(take("audience")),
            }
        if kind == "task":
            fields |= vault.progress_of(progress, take("blocked_by")) | {"due": fields.pop("review_by")}
        if kind == "decision":
            fields |= {"alternatives": [*filter(None, [take("alternatives")])], "consequences": take("consequences")}
        if kind in ("decision", "procedure"):
            fields["supersedes"] = self._records(take("supersedes"))
        if kind == "state":
            fields["subject"] = self._keys[page.id].removeprefix("state/")
        text = page.body or given.get("synopsis") or take("description") or page.title
        if kind == "procedure":
            fields |= {
                "steps": _section(text, "Steps") or [page.title],
                "sources": self._records(given.get("affects", "")),
            }
        names = {
            name: ", ".join(title for title, _ in _related(its)) if _RELATION.search(its) else its
            for name, its in given.items()
        }
        extra = {
            name: shorten(its, limits.DETAIL_CHARACTERS) for name, its in extra_of(names).items() if name != "topic_key"
        }
        place = {"scope": self._scope_of(page), "key": self._keys[page.id], "kind": kind}
        return place | {"text": text} | without_empty(fields | {"extra": extra})

    def _told(self, page: Page, claim: Claim) -> Line:
        sources = [title for title, _ in _related(page.properties.get("source", ""))]
        told = Told(OWN_NAMESPACE, self._scope_of(page), claim, source=(sources or ["the vault"])[0], extracted=True)
        time = moment_of(page.properties.get("observed_at") or page.properties.get("created")) or datetime.now(UTC)
        return claim_line(str(page.path), told, "vault", time)

    def _entity(self, page: Page) -> Iterator[Line]:
        entity = Ref(page.title, CONCEPT)
        yield self._told(page, Claim(subject=entity, predicate=IS))
        for alias in listed(page.properties.get("aliases")):
            yield self._told(page, Claim(subject=entity, predicate=ALIAS, value=alias))
        for name in ("kind", "description"):
            if value := page.properties.get(name):
                yield self._told(page, Claim(subject=entity, predicate=name, value=value))

    def _fact(self, page: Page) -> Iterator[Line]:
        given, relation = page.properties, word(stripped(page.properties["predicate"]))
        if vault.audience_of(given.get("scope_kind", "").lower() or None, given.get("scope_key")):
            raise Invalid("It is for one reader, and a fact in Lore has no audience. Save it as a memory.")
        subject, object_ = Ref(given.get("subject") or page.title, CONCEPT), Ref(given.get("object", ""), CONCEPT)
        if not (object_.slug and subject.slug and relation):
            raise Invalid("It is a fact with no subject or no object. Mend it, and import again.")
        start, end, review = (
            day_of(its) if (its := given.get(name)) else None for name in ("valid_from", "valid_until", "review_by")
        )
        claim = Claim(
            subject=subject,
            predicate=f"{relation}_of" if relation in (IS, ALIAS, SAME_AS, SUGGESTION) else relation,
            object=object_,
            start=start,
            end=end,
            confidence=vault.CONFIDENCES.get(given.get("confidence", "").lower(), 1.0),
        )
        yield from (self._told(page, Claim(subject=end_, predicate=IS)) for end_ in (subject, object_))
        yield self._told(page, claim)
        if review:
            yield self._told(page, replace(claim, action="review", review_by=review))


def _topic_key(page: Page) -> str:
    return stripped(page.properties.get("topic_key", ""))[: limits.KEY_CHARACTERS - 9]


def _section(text: str, heading: str) -> list[str]:
    """The items of the list under a heading."""
    found = re.search(rf"(?ims)^#+ {heading}$(.*?)(?=^#|\Z)", text)
    return re.findall(r"(?m)^(?:\d+[.)]|[-*]) +(.+)$", found[1])[: limits.LABELS] if found else []
