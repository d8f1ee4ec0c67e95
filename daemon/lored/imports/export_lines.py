"""The lines of an export. A memory's line is a `remember` request with its state. Other lines have a `type`."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from lored.model.caller import Provenance
from lored.model.decoding import convert, decode_json
from lored.model.details import Verdict
from lored.model.entries import Entry
from lored.model.graph.claims import CLAIM, EXTRACTION
from lored.model.lifecycles import ARCHIVED, STATES, State
from lored.model.memories import MEMORY, Memory
from lored.model.merge import History
from lored.model.outcomes import OUTCOME
from lored.model.places import ALIAS, Aliases
from lored.model.resolving import resolve
from lored.model.stores import DEVICE, PERSONAL
from lored.writer.requests import MemoryState, Remember

# The types of entry that an export has as lines of their own.
_ENTRY_TYPES = (ALIAS, CLAIM, EXTRACTION)


class Exported(Remember, frozen=True, kw_only=True, omit_defaults=True):
    """A line of an export: a `remember` request, and the state that writing alone would not bring back."""

    id: str | None = None
    status: State | None = None
    successor: str | None = None
    ended: bool | None = None
    automatic: bool | None = None
    signature: list[str] | None = None
    program: str | None = None
    forms: list[str] | None = None
    handoff: bool | None = None
    marked: bool | None = None
    published: bool = False
    merged: list[str] | None = None
    dismissed: list[str] | None = None
    verdicts: dict[str, Verdict] = {}
    updated: str | None = None
    expires: str | None = None
    recurrences: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    provenance: Provenance | None = None
    # The memory's entries, with every revision, proposal and outcome.
    # Only a person's import keeps them, and only if the line is unedited and names no `store` other than `device`.
    journal: list[Entry] = []

    def split(self) -> tuple[Remember, MemoryState]:
        request = Remember(**{name: getattr(self, name) for name in Remember.__struct_fields__})
        return request, MemoryState(**{name: getattr(self, name) for name in MemoryState.__struct_fields__})


class File(Struct, frozen=True, tag="file", omit_defaults=True):
    """A file of a store: a document under `raw/`, or the graph's `schema.json`."""

    path: str
    text: str | None = None
    # The content of a file that is not UTF-8. JSON has it in base64.
    data: bytes | None = None

    @classmethod
    def from_bytes(cls, path: str, data: bytes) -> "File":
        try:
            return cls(path, data.decode())
        except UnicodeDecodeError:
            return cls(path, data=data)


def parse_line(line: bytes) -> tuple[Exported | Entry | File, bool]:
    """Return what a line holds, and whether it names `device` as its store."""
    fields: Any = decode_json(line)
    device_only = False
    if isinstance(fields, dict):
        # Spreadsheets and scripts vary the letter case of names and choices, and leave cells empty.
        fields = {name.strip().lower(): value for name, value in fields.items() if value != "" or name == "text"}
        for name in ("kind", "status", "type", "store"):
            if isinstance(fields.get(name), str):
                fields[name] = fields[name].strip().lower()
        if device_only := fields.get("store") == DEVICE:
            del fields["store"]
        if fields.get("type") == "file":
            return convert({name: value for name, value in fields.items() if name != "type"}, File), device_only
        if fields.get("type") in _ENTRY_TYPES:
            return convert(fields, Entry), device_only
    return convert(fields, Exported), device_only


def is_as_journaled(line: Exported, aliases: Aliases) -> bool:
    """Whether a line's fields are what its journal entries resolve to. If not, the line was edited after the export."""
    entries = line.journal
    if len({entry.record for entry in entries}) != 1 or {entry.type for entry in entries} - {MEMORY, OUTCOME}:
        return False
    if (memory := resolve(PERSONAL, History(entries))) is None:
        return False

    def comparable(exported: Exported) -> Exported:
        return replace(exported, scope=aliases.current(exported.scope or ""), id=None, ended=None, journal=[])

    return comparable(to_line(memory)) == comparable(line)


def to_line(memory: Memory) -> Exported:
    kind: Any = memory.kind
    status: Any = memory.status if memory.status in STATES else ARCHIVED
    verdicts: Any = memory.verdicts
    return Exported(
        id=memory.id,
        namespace=memory.namespace,
        scope=memory.scope,
        key=memory.key,
        kind=kind,
        title=memory.own_title,
        text=memory.text,
        tags=list(memory.tags),
        paths=list(memory.paths) or None,
        audience=list(memory.audience) or None,
        status=status,
        successor=memory.successor,
        verdicts=verdicts,
        reason=memory.reason,
        created=memory.created.isoformat(),
        updated=memory.updated.isoformat(),
        expires=memory.expires.isoformat() if memory.expires else None,
        ttl_days=memory.ttl_days,
        recurrences=memory.recurrences,
        provenance=memory.provenance,
        **replace(memory.details, loaded_by=()).non_default_fields,
    )
