"""A memory, the changes that entries make to it, and how those resolve."""

import base64
import re
import unicodedata
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from lored.model.caller import Provenance
from lored.model.entries import Entry, derive_id
from lored.model.merge import History
from lored.model.stores import PERSONAL

MEMORY = "memory"
Kind = Literal["lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest"]

ACTIVE = "active"
WAITING = "waiting"
ARCHIVED = "archived"
# Most active first. A state from a later version counts as less active than all of these.
_STATES = (ACTIVE, WAITING, ARCHIVED)

_DERIVED_TITLE_CHARACTERS = 80
# Ten hexadecimal digits: at 100,000 memories, one printed id in ten million is ambiguous.
_PRINTED_DIGITS = 10

Moment = Annotated[datetime, Meta(tz=True)]


class Status(Struct, frozen=True, omit_defaults=True):
    """One field, so that a merge never pairs one device's state with another's reason."""

    state: str
    reason: str | None = None
    successor: str | None = None


class Expiry(Struct, frozen=True, omit_defaults=True):
    at: Moment
    # What rewriting renews it by.
    days: float | None = None


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The body of a memory's entry: only the fields that it changes."""

    # These three never change. They accompany every text, so that a damaged first line orphans no later one.
    namespace: str | UnsetType = UNSET
    scope: str | UnsetType = UNSET
    key: str | UnsetType = UNSET
    text: str | UnsetType = UNSET
    # Null goes back to deriving the title from the text.
    title: str | UnsetType | None = UNSET
    kind: str | UnsetType = UNSET
    # True adds a tag and false removes it.
    tags: dict[str, bool] = {}
    paths: tuple[str, ...] | UnsetType = UNSET
    audience: tuple[str, ...] | UnsetType = UNSET
    expiry: Expiry | UnsetType | None = UNSET
    status: Status | UnsetType = UNSET
    # How many times the lesson was met. Counts are sums over entries, so devices never overwrite each other's.
    met: Annotated[int, Meta(ge=0, le=10**9)] = 0
    # For an import: when the memory was first written elsewhere.
    created: Moment | UnsetType = UNSET
    # A proposed change has no effect until another entry approves it by its id.
    proposed: bool = False
    approves: str | UnsetType = UNSET
    rejects: str | UnsetType = UNSET
    # In a team store: the record that this was promoted from, so that a purge of that one finds it.
    source: str | UnsetType = UNSET
    # It was also written to the repository's own memory files.
    published: bool = False


class Memory(Struct, frozen=True, kw_only=True):
    id: str
    store: str
    namespace: str
    scope: str
    key: str
    kind: str
    title: str
    text: str
    tags: tuple[str, ...]
    paths: tuple[str, ...]
    audience: tuple[str, ...]
    status: str
    reason: str | None
    successor: str | None
    created: datetime
    updated: datetime
    expires: datetime | None
    ttl_days: float | None
    recurrences: int
    revisions: int
    provenance: Provenance | None
    # The fields that were changed concurrently, and not since.
    conflicts: tuple[str, ...]
    # The ids of the changes that wait for review.
    proposals: tuple[str, ...] = ()
    # When it was last written to a repository's file. An edit of that file since then is served in its place.
    published: datetime | None = None

    @property
    def record(self) -> str:
        return self.id.partition("@")[0]

    @property
    def address(self) -> str:
        return f"{self.scope}::{self.key}"

    @property
    def own_title(self) -> str | None:
        return None if self.title == title_of(self.text) else self.title

    @property
    def telling_title(self) -> str | None:
        """The title, unless it only repeats how the text starts."""
        return None if self.text.startswith(self.title.removesuffix("…")) else self.own_title

    @property
    def telling_key(self) -> str | None:
        """The key, unless it was derived from the text."""
        derived = self.origin or (len(self.key.rpartition("-")[2]) == 8 and self.key.endswith(_key_ending(self.text)))
        return None if derived else self.key

    @property
    def origin(self) -> str | None:
        """For what only has a memory's shape, such as a document's passage or a fact: where it is written."""
        return self.provenance.file if self.provenance and self.kind in ("passage", "fact", "entity") else None

    @property
    def digest(self) -> str:
        """Of all that a repository's file says about it, but for counts and dates."""
        said = [self.kind, self.title, self.text, self.tags, self.paths, self.status == ARCHIVED]
        return derive_id(msgspec.json.encode(said).decode(), digits=12)

    def status_at(self, now: datetime) -> str:
        """The status as people see it. Expiry is computed, never journaled."""
        return "expired" if self.status == ACTIVE and self.expires and self.expires <= now else self.status


def record_id(namespace: str, scope: str, key: str) -> str:
    """Two devices that learn one lesson write to one record."""
    return derive_id(MEMORY, namespace, scope, key, digits=20)


def memory_id(store: str, record: str) -> str:
    return record if store == PERSONAL else f"{record}@{store}"


def short_id(id_: str) -> str:
    record, at, store = id_.partition("@")
    return id_ if ":" in id_ else record[:_PRINTED_DIGITS] + at + store


def shorten(text: str, characters: int) -> str:
    """Cut a line to at most so many characters, at a space if one is near."""
    if len(text) <= characters:
        return text
    cut = text[: max(characters - 1, 0)]
    space = text.rfind(" ", 0, characters)
    return (cut[:space] if space > characters * 0.6 else cut) + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())


def title_of(text: str) -> str:
    lines = (line for line in text.split("\n", 20) if any(map(str.isalnum, line)) and not line.startswith("```"))
    first = re.sub(r"^\s*(?:#{1,6}|[-*>])\s+", "", next(lines, text))
    return shorten(one_line(first[:400]), _DERIVED_TITLE_CHARACTERS)


def key_of(text: str) -> str:
    """A key for a text that came without one: the same for the same text, and never for one that only starts alike."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title_of(text)).lower())
    return "-".join(filter(None, ["-".join(words[:5])[:40].rstrip("-"), _key_ending(text)]))


def _key_ending(text: str) -> str:
    digest = derive_id("key", unicodedata.normalize("NFC", one_line(text)), digits=10)
    return base64.b32encode(bytes.fromhex(digest)).decode().lower()


def changes_in(history: History) -> list[tuple[Entry, Change]]:
    return [(entry, msgspec.convert(entry.body, Change)) for entry in history.of_type(MEMORY)]


def resolve(store: str, history: History, until: datetime | None = None) -> Memory | None:
    """The memory that a history amounts to, or amounted to at `until`. None if it has no text to serve."""
    changes = [(entry, change) for entry, change in changes_in(history) if not until or _time(entry) <= until]
    applied = _approved(changes)
    waiting = not any(change.text is not UNSET for _, change in applied)
    pending = _pending(changes)
    if waiting:
        applied = [pair for pair in changes if not pair[1].proposed or pair[0].id in pending] if pending else changes
        applied = applied if any(change.text is not UNSET for _, change in applied) else changes

    fields: dict[str, Any] = {}
    tags: dict[str, bool] = {}
    for _, change in applied:
        fields |= {name: value for name, value in msgspec.structs.asdict(change).items() if value is not UNSET}
        tags |= change.tags
    if not fields.keys() >= {"namespace", "scope", "key", "text"}:
        return None

    texts = _concurrent(history, applied, "text")
    statuses: list[Status] = _concurrent(history, applied, "status")
    # `max` keeps the first of equals, so reversing makes the highest (clock, id) win among equally inactive ones.
    status = max(reversed(statuses), key=_inactivity, default=Status(ACTIVE))
    if waiting and status.state == ACTIVE:
        status = Status(WAITING) if pending else Status(ARCHIVED, "It was rejected in review.")
    expiry: Expiry | None = fields.get("expiry")
    times = [_time(entry) for entry, _ in applied]
    return Memory(
        id=memory_id(store, applied[0][0].record),
        store=store,
        namespace=fields["namespace"],
        scope=fields["scope"],
        key=fields["key"],
        kind=fields.get("kind", "lesson"),
        title=fields.get("title") or title_of(fields["text"]),
        text=fields["text"],
        tags=tuple(sorted(tag for tag, present in tags.items() if present)),
        paths=fields.get("paths", ()),
        audience=fields.get("audience", ()),
        status=status.state,
        reason=status.reason,
        successor=status.successor,
        created=min(fields.get("created", times[0]), times[0]),
        updated=times[-1],
        expires=expiry.at if expiry else None,
        ttl_days=expiry.days if expiry else None,
        recurrences=max(1, sum(change.met for _, change in changes)),
        revisions=len(changes),
        provenance=next(entry.caller for entry, change in reversed(applied) if change.met or change.text is not UNSET),
        conflicts=tuple(
            name for name, values in (("text", texts), ("status", [s.state for s in statuses])) if len(set(values)) > 1
        ),
        proposals=pending,
        published=next((_time(entry) for entry, change in reversed(applied) if change.published), None),
    )


def rival_of(memory: Memory, history: History) -> Change:
    """For each field in conflict, the latest of the values that are not served."""
    applied = _approved(changes_in(history))
    texts = [its for its in _concurrent(history, applied, "text") if its != memory.text]
    statuses = [its for its in _concurrent(history, applied, "status") if its.state != memory.status]
    return Change(text=texts[-1] if texts else UNSET, status=statuses[-1] if statuses else UNSET)


def _pending(changes: list[tuple[Entry, Change]]) -> tuple[str, ...]:
    decided = {id_ for _, change in changes if not change.proposed for id_ in (change.approves, change.rejects)}
    return tuple(entry.id for entry, change in changes if change.proposed and entry.id not in decided)


def _approved(changes: list[tuple[Entry, Change]]) -> list[tuple[Entry, Change]]:
    """The changes that count, in the order that they took effect: a proposal does so when it is approved."""
    proposals = {entry.id: (entry, change) for entry, change in changes if change.proposed}
    applied = []
    for entry, change in changes:
        if not change.proposed:
            if change.approves is not UNSET and change.approves in proposals:
                applied.append(proposals[change.approves])
            applied.append((entry, change))
    return applied


def _concurrent(history: History, changes: list[tuple[Entry, Change]], field: str) -> list[Any]:
    """A field's values from the entries that set it without knowing of each other, in order."""
    setting = {entry.id: (entry, value) for entry, change in changes if (value := getattr(change, field)) is not UNSET}
    return [setting[entry.id][1] for entry in history.latest([entry for entry, _ in setting.values()])]


def _inactivity(status: Status) -> int:
    return _STATES.index(status.state) if status.state in _STATES else len(_STATES)


def _time(entry: Entry) -> datetime:
    assert entry.time is not None, "an entry without a time is not admitted"
    return entry.time
