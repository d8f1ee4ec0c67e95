"""Memories as JSON Lines: one `remember` request a line on the way in, and the same with its state on the way out."""

import asyncio
from collections import Counter
from typing import Any

from msgspec import Struct

from lored.model.decoding import convert, decode_json
from lored.model.errors import Conflict, Forbidden, Invalid, NotFound, Refused, TooLarge
from lored.model.lifecycles import ARCHIVED, STATES
from lored.model.memories import Memory
from lored.model.secrets import mask
from lored.writer.records import Written
from lored.writer.requests import Exported

# What is wrong with one line only. Anything else, such as a full disk, ends the import.
LINE_FAULTS = (Invalid, Refused, TooLarge, Forbidden, Conflict, NotFound)


class LineError(Struct, frozen=True):
    line: int
    code: str
    message: str


class Imported(Struct, frozen=True):
    imported: int
    unchanged: int
    masked: int
    errors: list[LineError]


def parse_line(line: str) -> Exported:
    fields: Any = decode_json(line.encode())
    if isinstance(fields, dict):
        # Spreadsheets and scripts vary the letter case of names and choices, and leave cells empty.
        fields = {name.strip().lower(): value for name, value in fields.items() if value != "" or name == "text"}
        for name in ("kind", "status"):
            if isinstance(fields.get(name), str):
                fields[name] = fields[name].strip().lower()
    return convert(fields, Exported)


async def tally(outcomes: dict[int, "asyncio.Future[Written] | Exception"]) -> Imported:
    """Wait for each line's write, and sum up."""
    await asyncio.gather(*(o for o in outcomes.values() if not isinstance(o, Exception)), return_exceptions=True)
    counts: Counter[str] = Counter()
    errors = []
    for number, outcome in outcomes.items():
        try:
            if isinstance(outcome, Exception):
                raise outcome
            written = outcome.result()
        except LINE_FAULTS as error:
            errors.append(LineError(number, error.code, mask(str(error)).text))
        else:
            counts["unchanged" if written.outcome == "unchanged" else "imported"] += 1
            counts["masked"] += len(written.masked)
    return Imported(counts["imported"], counts["unchanged"], counts["masked"], errors)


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
        **memory.details.given,
    )
