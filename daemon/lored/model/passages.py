"""A passage: a piece of a document, or one turn of a conversation. Searchable, and never edited."""

import re
from datetime import datetime

from msgspec import Struct

from lored.model.caller import Provenance
from lored.model.entries import derive_id
from lored.model.lifecycles import ACTIVE
from lored.model.lineage import WrittenIn
from lored.model.memories import Memory, Moment
from lored.model.stores import DEVICE

PASSAGE = "passage"
EPISODE = "episode"
# A longer turn becomes several passages, so that `read` can return any one of them whole.
PASSAGE_CHARACTERS = 16_000
_UNSAFE_IN_NAME = re.compile(r"[^a-z0-9]+")


class Work(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one call of a tool has got done."""

    # The files that it changed, from the repository's root.
    files: tuple[str, ...] = ()
    # The command that checked the work if that passed, and whether a check failed.
    check: str = ""
    failed: bool = False
    # The id of the commit that it made, as git printed it.
    commit: str = ""
    branch: str | None = None


class Passage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of a session's file: a turn, or a line of work, which has no text and serves only for episodes."""

    v: int
    id: str
    # None for a conversation that was imported in Lore's own format, and not from a host's transcript.
    host: str | None = None
    session: str
    speaker: str
    time: Moment
    # When Lore stored the passage. Its retention period counts from then.
    taken: Moment
    # If the system clock had been set back when the passage was stored, the latest time that it had shown before.
    clock_had_reached: Moment | None = None
    namespace: str
    scope: str
    written_in: WrittenIn | None = None
    # The transcript's path, `#`, and the turn's id.
    source: str
    text: str
    work: Work | None = None

    @property
    def turn_id(self) -> str:
        return self.source.rpartition("#")[2]


def wrap_as_memory(
    *,
    id: str,
    store: str,
    namespace: str,
    scope: str,
    key: str,
    title: str,
    text: str,
    time: datetime,
    provenance: Provenance,
    kind: str = PASSAGE,
    status: str = ACTIVE,
    written_in: WrittenIn | None = None,
) -> Memory:
    """Wrap a passage, fact or the like as a `Memory`, which is the type that search, `read` and the hooks handle."""
    return Memory(
        id=id,
        store=store,
        namespace=namespace,
        scope=scope,
        key=key,
        kind=kind,
        title=title,
        text=text,
        tags=(),
        paths=(),
        audience=(),
        status=status,
        reason=None,
        successor=None,
        created=time,
        updated=time,
        expires=None,
        ttl_days=None,
        recurrences=1,
        revisions=1,
        provenance=provenance,
        conflicts=(),
        written_in=written_in,
    )


def passage_id(file: str, turn: str, part: int) -> str:
    """Derive a passage's id from its position, so that reading a transcript again adds no duplicates."""
    return f"{derive_id(PASSAGE, file, turn, str(part), digits=20)}@{DEVICE}"


def session_file(origin: str, *identity: str) -> str:
    """Derive the name of a session's file. The host's id for it, such as `a:b`, may not be a valid file name."""
    hint = _UNSAFE_IN_NAME.sub("-", identity[-1].lower())[:8].strip("-")
    return "-".join(filter(None, [origin, hint, derive_id("session", origin, *identity, digits=16)])) + ".jsonl"


def split_text(text: str, characters: int = PASSAGE_CHARACTERS) -> list[str]:
    """Split a text into parts of at most `characters`, between paragraphs, lines or words where possible."""
    parts, start = [], 0
    while len(text) - start > characters:
        gaps = (text.rfind(gap, start + characters // 2, start + characters) for gap in ("\n\n", "\n", " "))
        end = next((at for at in gaps if at > 0), start + characters)
        parts.append(text[start:end].strip())
        start = end
    return [part for part in [*parts, text[start:].strip()] if part]
