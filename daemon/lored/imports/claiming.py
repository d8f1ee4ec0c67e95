"""Builds the export lines for another tool's graph: journal entries for its claims, and a schema file."""

import json
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lored.imports.found import FoundLine
from lored.model import limits
from lored.model.caller import Provenance
from lored.model.entries import FORMAT, Entry, derive_id, next_clock
from lored.model.graph.claims import CLAIM, QUARANTINE_BELOW, Ref, ToldClaim
from lored.model.graph.schema import merge_schemas, schema_of
from lored.model.hidden import has_marks
from lored.model.needs import with_needs
from lored.model.screen import VERSION, Screen, reveal_hidden, sanitize
from lored.store.layout import SCHEMA

# A confidence just too low for a claim to be served to agents, so that it waits for review in the inbox.
HELD_BACK = QUARANTINE_BELOW - 0.01


def entry_line(where: str, type_: str, record: str, body: Struct, by: str, time: datetime, *salt: str) -> FoundLine:
    """Make a journal entry. Its id derives from `body` and `salt`, so every run and device gives it the same one."""
    time = min(time, datetime.now(UTC))
    encoded = msgspec.json.encode(body)
    entry = Entry(
        v=FORMAT,
        id=derive_id("imported", encoded.decode(), *salt),
        clock=next_clock(time, 0),
        record=record,
        type=type_,
        time=time,
        caller=Provenance(kind="agent", host=sanitize(by)[: limits.LABEL_CHARACTERS]),
        screen=VERSION,
        body=msgspec.json.decode(encoded),
    )
    return FoundLine(where, msgspec.to_builtins(with_needs(entry)))


def claim_line(where: str, told: ToldClaim, by: str, time: datetime, *salt: str) -> FoundLine:
    """Screen a claim's texts, and make its journal entry. A claim with hidden characters is held back for review."""
    claim = told.claim
    screen = Screen()
    texts: dict[str, Any] = {
        name: screen.text(reveal_hidden(text), name) if (text := getattr(claim, name)) and text.strip() else None
        for name in ("value", "description")
    }
    ends: dict[str, Any] = {
        name: Ref(screen.line(sanitize(ref.name), name, limits.KEY_CHARACTERS), ref.type)
        for name in ("subject", "object")
        if (ref := getattr(claim, name))
    }
    if any(has_marks(text or "") for text in texts.values()):
        claim = replace(claim, confidence=min(claim.confidence, HELD_BACK))
    told = replace(told, claim=replace(claim, **texts, **ends), source=told.source and sanitize(told.source))
    return replace(entry_line(where, CLAIM, told.record, told, by, time, *salt), masked=len(screen.masked))


def schema_line(where: str, added: dict[str, Any]) -> FoundLine:
    """Make the line for the schema file: the stock schema, widened by the types in `added`."""
    text = json.dumps(merge_schemas(schema_of().document, added), indent=2, ensure_ascii=False) + "\n"
    return FoundLine(where, {"type": "file", "path": SCHEMA, "text": text})
