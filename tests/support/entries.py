"""Entries as another device would have written them."""

import os
from datetime import UTC, datetime

from msgspec.structs import replace

from lored.model.caller import Provenance
from lored.model.entries import FORMAT, Entry, to_line
from lored.model.memories import record_id
from lored.model.passages import wrap_as_memory

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def entry(number, body, *, parents=(), clock=None, key="k", scope="global", **envelope):
    identity = {"namespace": "me", "scope": scope, "key": key} if "text" in body else {}
    fields = {
        "v": FORMAT,
        "id": id_of(number),
        "clock": number if clock is None else clock,
        "record": record_id("me", scope, key),
        "parents": tuple(map(id_of, parents)),
        "type": "memory",
        "time": NOON,
        "body": identity | body,
    }
    return Entry(**fields | envelope)


def id_of(number):
    return number if isinstance(number, str) else f"{number:032x}"


def deliver(user, *entries, store="personal"):
    """Put a segment into a store, as a sync would."""
    path = user.home / "stores" / store / "journal" / f"{os.urandom(12).hex()}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(line if isinstance(line, bytes) else to_line(line) for line in entries))
    return path


def a_memory(**fields):
    names = dict.fromkeys(("id", "store", "namespace", "scope", "key", "title", "text"), "a")
    return replace(wrap_as_memory(**names, time=datetime.now(UTC), provenance=Provenance(kind="person")), **fields)
