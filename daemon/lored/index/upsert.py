"""A memory's row, and all in the index that follows from it."""

import msgspec

from lored.index import rule_rows
from lored.index.claims import follow_decision
from lored.index.packing import MEMORIES
from lored.index.reaches import reach_of
from lored.index.rows import HANDOFF, QUIET, Rows
from lored.index.standing import with_standing
from lored.index.terms import fold, terms_of
from lored.model.activity.signatures import digest_of_line
from lored.model.details import DECISION, DIGEST, RULE, STATE, TASK
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.naming import may_name_code
from lored.model.stores import REPO, rank_of

PIN = "pin"
# Beyond any priority or day: read-only pins come before the others, and tasks without a due date after.
_APART = 1e7


def drop(rows: Rows, id_: str) -> None:
    was = _kind_of(rows, id_)
    rows.db.execute("REPLACE INTO changes (n) SELECT n FROM memories WHERE id = ?", (id_,))
    rows.db.execute("DELETE FROM memories WHERE id = ?", (id_,))
    _follow(rows, id_, None, "", was)


def put(
    rows: Rows, memory: Memory, document: int | None = None, terms: str | None = None, *, reach: str | None = None
) -> None:
    """Add or replace the row of a memory, or of a document's passage, whose terms a worker has found."""
    reach = reach or reach_of(memory.store, memory.namespace, memory.audience, memory.written_in)
    memory, was = rows.with_lifetime(memory), set() if document else _kind_of(rows, memory.id)
    memory = memory if document else with_standing(rows, memory)
    details, (lane, place) = memory.details, _lane_of(memory)
    row = {
        "id": memory.id,
        "store": memory.store,
        "store_rank": rank_of(memory.store),
        "namespace": memory.namespace,
        "reach": reach,
        "scope": rows.places.aliases.current(memory.scope),
        "written_scope": memory.scope,
        "key": memory.key,
        "kind": memory.kind,
        "status": memory.status,
        "tags": msgspec.json.encode([fold(tag) for tag in memory.tags]).decode(),
        "has_paths": bool(memory.paths),
        "expires": 0 if details.ended else memory.expires.timestamp() if memory.expires else None,
        "created": memory.created.timestamp(),
        "updated": memory.updated.timestamp(),
        "recurrences": memory.recurrences,
        "terms": " ".join(terms_of(searchable_text(memory))) if terms is None else terms,
        "data": MEMORIES.pack(memory),
        "folded": fold(memory.text) if document else literal_text(memory),
        "document": document,
        # A file has its time to the millisecond.
        "published": memory.published and memory.published.timestamp() - 0.001,
        "digest": memory.digest if memory.published or memory.store == REPO else None,
        "waits": _waits(memory),
        "until": details.until,
        "lane": lane,
        "place": place,
        "review_by": details.review_by and details.review_by.isoformat(),
        "activated_in": rule_rows.session_of(memory.provenance, memory.created)
        if details.automatic and memory.kind == RULE
        else None,
        "weight": memory.weight,
        "signature": digest_of_line(details.signature[0]) if details.signature else None,
        "names_code": not document and may_name_code(memory),
        "stale": bool(memory.stale),
    }
    columns, marks = ", ".join(row), ", ".join("?" * len(row))
    rows.db.execute(
        f"INSERT INTO memories ({columns}) VALUES ({marks}) "
        f"ON CONFLICT (id) DO UPDATE SET ({columns}) = ({', '.join(f'excluded.{name}' for name in row)})",
        tuple(row.values()),
    )
    rows.db.execute("REPLACE INTO changes (n) SELECT n FROM memories WHERE id = ?", (memory.id,))
    rows.db.execute("INSERT OR IGNORE INTO reaches VALUES (?)", (reach,))
    _follow(rows, memory.id, memory, reach, was | {memory.kind})


def searchable_text(memory: Memory) -> str:
    """All the words that a memory is found by."""
    labels = (*memory.tags, *memory.paths, *memory.details.triggers, memory.details.subject or "")
    return "\n".join([memory.telling_key or "", memory.telling_title or "", memory.body, *labels])


def literal_text(memory: Memory) -> str:
    """What a literal search looks in. That includes a key which Lore made up, and whose words do not count."""
    made_up_key = "" if memory.telling_key else memory.key
    return fold(made_up_key + searchable_text(memory))


def put_again(rows: Rows, record: str) -> None:
    """For a record's rows in every store, once their standing has changed."""
    query = "SELECT data, reach FROM memories WHERE id >= ? AND id < ? AND document IS NULL"
    for data, reach in rows.db.execute(query, (record, f"{record}~")).fetchall():
        put(rows, MEMORIES.unpack(data), reach=reach)


def _waits(memory: Memory) -> bool:
    judged = memory.status == ACTIVE and (memory.outcomes.failing or memory.is_offered)
    return bool(memory.conflicts or memory.proposals or judged or "contradicts" in memory.verdicts.values())


def _lane_of(memory: Memory) -> tuple[str | None, float | None]:
    details, age = memory.details, -memory.updated.timestamp()
    if details.pinned:
        return PIN, -details.priority - _APART * details.read_only
    if details.handoff:
        return HANDOFF, age
    if details.signature or memory.is_silenced:
        return QUIET, age
    if memory.kind == TASK:
        return TASK, details.due.toordinal() if details.due else _APART - details.started + age / 1e10
    if memory.kind == DIGEST and details.period:
        return DIGEST, -int("0" + "".join(filter(str.isdecimal, details.period[-10:]))) + age / 1e10
    return (memory.kind, age) if memory.kind in (RULE, STATE, DIGEST) else (None, None)


def _follow(rows: Rows, id_: str, memory: Memory | None, reach: str, kinds: set[str]) -> None:
    """`kinds` are what it is and what it was."""
    if RULE in kinds:
        in_force = memory and (memory.kind, memory.status) == (RULE, ACTIVE) and not memory.is_silenced
        rule_rows.follow_rule(rows.db, id_, memory if in_force else None)
    if DECISION in kinds:
        follow_decision(rows.db, id_, memory if memory and memory.kind == DECISION else None, reach)
    for kind in kinds & {TASK, DECISION}:
        until = f"{kind}:{id_.partition('@')[0]}"
        for data, its_reach in rows.db.execute("SELECT data, reach FROM memories WHERE until = ?", (until,)).fetchall():
            if (dependent := MEMORIES.unpack(data)).details.ended != rows.has_ended(until, dependent.store):
                put(rows, dependent, reach=its_reach)


def _kind_of(rows: Rows, id_: str) -> set[str]:
    return {kind for (kind,) in rows.db.execute("SELECT kind FROM memories WHERE id = ?", (id_,))}
