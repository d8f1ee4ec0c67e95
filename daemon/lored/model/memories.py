"""A memory, and the changes that entries make to it."""

import base64
import re
import zlib
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from lored.model.caller import EVERY, Provenance
from lored.model.details import NO_DETAILS, PROSE_FIELDS, RULE, Details
from lored.model.entries import derive_id
from lored.model.lifecycles import ACTIVE
from lored.model.lineage import Lineage, WrittenIn
from lored.model.outcomes import NO_OUTCOMES, Outcomes
from lored.model.standing import Standing
from lored.model.stores import PERSONAL, REPO
from lored.model.unicode import normalise_unicode

MEMORY = "memory"
# In `Details.dismissed`, this says that the memory is to stay on its branch although the branch was merged.
MERGED_BRANCH = "merged-branch"
Kind = Literal["lesson", "rule", "fix", "note", "state", "decision", "task", "procedure", "digest"]

_DERIVED_TITLE_CHARACTERS = 80
# How much of a text's start goes into a derived key.
_KEY_WORDS, _KEY_START_CHARACTERS = 5, 40
# Ten hexadecimal digits: at 100,000 memories, one printed id in ten million is ambiguous.
_PRINTED_DIGITS = 10
_STALE_WEIGHT = 0.6

Moment = Annotated[datetime, Meta(tz=True)]


class MemoryStatus(Struct, frozen=True, omit_defaults=True):
    """A state with its reason. They merge as one field, so one device's state never gets another's reason."""

    state: str
    reason: str | None = None
    successor: str | None = None


class Expiry(Struct, frozen=True, omit_defaults=True):
    at: Moment
    # The lifetime, which starts anew whenever the memory is rewritten.
    days: float | None = None


class Change(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The body of a memory's entry: only the fields that it changes."""

    # The namespace, scope and key never change. They are repeated with every text, so that later entries stay usable if
    # the first is damaged.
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
    status: MemoryStatus | UnsetType = UNSET
    # Changes to `Details`, by field. Null clears a field.
    details: dict[str, Any] = {}
    # How this memory compares with others (`duplicate`, `contradicts` and so on), by the other memory's record.
    verdicts: dict[str, str] = {}
    # How many times the lesson came up. The total is summed over entries, so devices never overwrite each other.
    met: Annotated[int, Meta(ge=0, le=10**9)] = 0
    # For an import: when the memory was first written elsewhere.
    created: Moment | UnsetType = UNSET
    # A proposed change has no effect until another entry approves it by its id.
    proposed: bool = False
    approves: str | UnsetType = UNSET
    rejects: str | UnsetType = UNSET
    # In a team store: the record that this was promoted from, so that purging that record finds this copy.
    source: str | UnsetType = UNSET
    # In the user's own stores: the id of an entry of the team's memory that takes this one's place.
    handed_over: str | UnsetType = UNSET
    # The memory was also written to the repository's own memory files.
    published: bool = False
    # Why the change was made, approved or rejected, or why it has to wait for review.
    note: str | None = None
    # The change overrode the memory's read-only flag.
    forced: bool = False
    # Set on a proposal in the device store that quotes the user. Once approved, it moves to the personal store.
    syncs_if_approved: bool = False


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
    # The fields that were changed concurrently, and have not been written again since.
    conflicts: tuple[str, ...]
    # The ids of the changes that wait for review.
    proposals: tuple[str, ...] = ()
    # When the memory was last written to a repository's file. If the file is edited later, the file is served.
    published: datetime | None = None
    details: Details = NO_DETAILS
    verdicts: dict[str, str] = {}
    # When the author in `provenance` wrote the memory.
    written: datetime | None = None
    # Which repository the memory belongs to, in case several have its scope.
    written_in: WrittenIn | None = None
    # Lore made the key from an earlier text of the memory.
    reworded: bool = False
    # The index fills in these three: feedback on the memory, reasons why it may be out of date, and whether its branch
    # has been merged.
    outcomes: Outcomes = NO_OUTCOMES
    stale: tuple[str, ...] = ()
    landed: bool = False
    # The entry of a team's memory to which this one was handed over, unless it has been changed since.
    handed_over: str | None = None
    # The index fills in these two: the id of that team's memory if it is served in place of this one, or else that of a
    # team's memory which has the same key and says something else.
    shared_as: str | None = None
    differs_from: str | None = None
    # The index also fills in these: the team store that has purged this memory's copy, and whether this is a team's
    # memory that is served in place of one of the user's own.
    purged_from: str | None = None
    promoted_by_you: bool = False
    # Set for a document's passage, and for the decision of a decision record.
    standing: Standing | None = None

    @property
    def is_binding(self) -> bool:
        """Whether Lore stops a call for this rule. Never for a repository's file, which an agent can write."""
        return self.kind == RULE and self.store != REPO and (self.details.guard or self.details.before)

    @property
    def is_silenced(self) -> bool:
        """Whether bad feedback hides the memory. A pin or a rule that a person approved is never hidden."""
        vouched_for = self.details.pinned or self.is_binding or (self.kind == RULE and not self.details.automatic)
        return self.outcomes.failing and not vouched_for

    def is_pinned_for(self, names: set[str]) -> bool:
        wanted = self.details.pinned_for
        return not wanted or EVERY in names or not names.isdisjoint(map(str.casefold, wanted))

    @property
    def awaits_branch_promotion(self) -> bool:
        """Whether the inbox offers to move the memory from its merged branch to the repository's scope."""
        return self.landed and MERGED_BRANCH not in self.details.dismissed

    @property
    def weight(self) -> float:
        """The factor that feedback and staleness apply to the memory's rank."""
        return self.outcomes.weight * (_STALE_WEIGHT if self.stale else 1)

    @property
    def last_affirmed(self) -> tuple[datetime, Provenance | None]:
        """When and where the memory was last written or confirmed. Staleness is judged against the code as of then."""
        written = self.written or self.updated
        if self.outcomes.confirmed and self.outcomes.confirmed > written:
            return self.outcomes.confirmed, self.outcomes.confirmed_by
        return written, self.provenance

    @property
    def staleness_basis(self) -> str:
        """A digest of the inputs to a staleness check. When it changes, an earlier check no longer counts."""
        return derive_id(str(body_checksum(self)), self.last_affirmed[0].isoformat(), *self.paths, digits=12)

    @property
    def record(self) -> str:
        return self.id.partition("@")[0]

    @property
    def address(self) -> str:
        return f"{self.scope}::{self.key}"

    @property
    def body(self) -> str:
        """The text, followed by prose details such as steps or a rationale."""
        if self.details == NO_DETAILS or not (detail_lines := self.details.format_lines(*PROSE_FIELDS)):
            return self.text
        return "\n".join(f"{line}." if line[-1:].isalnum() else line for line in (self.text, *detail_lines))

    @property
    def own_title(self) -> str | None:
        """The title, unless it is the one that would be derived from the text."""
        return None if self.title == derive_title(self.text) else self.title

    @property
    def distinct_title(self) -> str | None:
        """The title, unless it only repeats how the text starts."""
        return None if self.text.startswith(self.title.removesuffix("…")) else self.own_title

    @property
    def explicit_key(self) -> str | None:
        """The key, unless it was derived from the text or from an earlier one."""
        derived = self.origin or self.details.signature or self.reworded or is_key_of(self.key, self.text)
        return None if derived else self.key

    @property
    def has_outdated_key(self) -> bool:
        """Whether the key spells out a wording that the memory no longer has, and so would mislead a reader."""
        # A team's copy, an import and a repository's file come without earlier texts, so there the shape must tell.
        return self.reworded or (self.explicit_key is not None and _looks_derived(self.key, self.text))

    @property
    def chosen_key(self) -> str | None:
        """The key, if somebody chose it, so that it is worth showing as the memory's name."""
        return None if self.has_outdated_key else self.explicit_key

    @property
    def origin(self) -> str | None:
        """The source of a part of a document, a fact or an entity that is wrapped as a `Memory`. Else None."""
        is_wrapped = self.standing or self.kind in ("passage", "fact", "entity")
        return self.provenance.file if self.provenance and is_wrapped else None

    @property
    def digest(self) -> str:
        """A digest of everything that a repository's file records about the memory, except counts and dates."""
        content = [self.kind, self.title, self.text, self.tags, self.paths, self.status != ACTIVE, self.details]
        return derive_id(msgspec.json.encode(content).decode(), digits=12)

    def status_at(self, now: datetime) -> str:
        """The status as people see it. Expiry is computed, never journaled."""
        has_ended = self.details.ended or (self.expires and self.expires <= now)
        return "expired" if self.status == ACTIVE and has_ended else self.status


def record_id(namespace: str, scope: str, key: str) -> str:
    """Derive a memory's record id, so that two devices that write the same key write to the same record."""
    return derive_id(MEMORY, namespace, scope, key, digits=20)


def namesake_record(record: str, lineage: Lineage) -> str:
    """Derive the record id for a key whose usual `record` belongs to another repository with the same scope.

    The id keeps the second half of the usual one, so that it can still be checked against the key.
    """
    return derive_id(MEMORY, record, lineage.root or lineage.host, digits=_PRINTED_DIGITS) + record[_PRINTED_DIGITS:]


def is_record_for(record: str, namespace: str, scope: str, key: str) -> bool:
    """Whether `record` is a valid id for a key: the usual one, or one from `namesake_record`."""
    return record[_PRINTED_DIGITS:] == record_id(namespace, scope, key)[_PRINTED_DIGITS:]


def memory_id(store: str, record: str) -> str:
    return record if store == PERSONAL else f"{record}@{store}"


def short_id(id_: str) -> str:
    record, at, store = id_.partition("@")
    return id_ if ":" in id_ else record[:_PRINTED_DIGITS] + at + store


def body_checksum(memory: Memory) -> int:
    """Checksum a memory's body, to tell whether this version of it is the one that a session was shown."""
    return zlib.crc32(memory.body.encode())


def shorten(text: str, characters: int) -> str:
    """Cut a line to at most `characters`, ending in an ellipsis. The cut is made at a space if one is near."""
    if len(text) <= characters:
        return text
    cut = text[: max(characters - 1, 0)]
    space = text.rfind(" ", 0, characters)
    return (cut[:space] if space > characters * 0.6 else cut) + "…"


def one_line(text: str) -> str:
    return " ".join(text.split())


def derive_title(text: str) -> str:
    lines = (line for line in text.split("\n", 20) if any(map(str.isalnum, line)) and not line.startswith("```"))
    first = re.sub(r"^\s*(?:#{1,6}|[-*>])\s+", "", next(lines, text))
    return shorten(one_line(first[:400]), _DERIVED_TITLE_CHARACTERS)


def derive_key(text: str) -> str:
    """Derive a key from a text: its first words, and a hash that tells apart texts that only start alike."""
    words = _words_for_key(derive_title(text))
    return "-".join(filter(None, ["-".join(words[:_KEY_WORDS])[:_KEY_START_CHARACTERS].rstrip("-"), _key_ending(text)]))


def is_key_of(key: str, text: str) -> bool:
    """Whether a key was derived from this text."""
    return len(key.rpartition("-")[2]) == 8 and key.endswith(_key_ending(text))


def has_words_of_key(text: str, key: str) -> bool:
    """Whether a text has each word of a derived key, as a whole word. The key's limit may have cut its last word."""
    start = key.rpartition("-")[0]
    wanted, words = _words_for_key(start), set(_words_for_key(text))
    if len(start) == _KEY_START_CHARACTERS:
        words |= {word[: len(wanted[-1])] for word in words}
    return words.issuperset(wanted)


def _words_for_key(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", normalise_unicode("NFC", text).lower())


def _looks_derived(key: str, text: str) -> bool:
    """Whether a key has the shape that `derive_key` gives, and ends in what seems to be a hash and not a word."""
    *words, ending = key.split("-")
    if not (words and all(map(str.isalnum, words)) and re.fullmatch("[a-z2-7]{8}", ending)) or ending in text.lower():
        return False
    has_all_words = len(words) == _KEY_WORDS or len("-".join(words)) >= _KEY_START_CHARACTERS - 1
    return has_all_words or re.search("[2-7][a-z]", ending) is not None


def _key_ending(text: str) -> str:
    digest = derive_id("key", normalise_unicode("NFC", one_line(text)), digits=10)
    return base64.b32encode(bytes.fromhex(digest)).decode().lower()
