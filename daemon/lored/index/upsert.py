"""Writing and deleting a memory's row, and updating the rows that depend on it."""

import functools

from lored.index import rule_rows
from lored.index.anchors import update_anchors
from lored.index.claims import update_decision_claims
from lored.index.database import as_json
from lored.index.memory_checks import with_outcomes_and_check
from lored.index.packing import MEMORIES
from lored.index.reaches import reach_of_memory
from lored.index.rows import Rows
from lored.index.selection import HANDOFF, QUIET, TRAP
from lored.index.shared_keys import is_shared, keys_handed_over_to, rows_to_update
from lored.index.terms import fold, terms_of
from lored.model.activity.signatures import digests_of
from lored.model.code_names import may_name_code
from lored.model.details import DECISION, DIGEST, RULE, STATE, TASK
from lored.model.lifecycles import ACTIVE
from lored.model.memories import Memory
from lored.model.stores import REPO, rank_of

PIN = "pin"
# Larger than any priority or day number. It sorts read-only pins first, and tasks without a due date last.
_FAR = 1e7


def drop(rows: Rows, id_: str) -> None:
    old_kinds = _stored_kinds(rows, id_)
    address = rows.db.execute("SELECT scope, key FROM memories WHERE id = ?", (id_,)).fetchone()
    rows.db.execute("REPLACE INTO changes (n) SELECT n FROM memories WHERE id = ?", (id_,))
    rows.db.execute("DELETE FROM memories WHERE id = ?", (id_,))
    _update_dependents(rows, id_, None, "", old_kinds)
    if address:
        _update_same_key(rows, *address)
    for scope, key in keys_handed_over_to(rows, id_):
        _update_same_key(rows, scope, key)


def put(
    rows: Rows, memory: Memory, document: int | None = None, terms: str | None = None, *, reach: str | None = None
) -> None:
    """Add or replace a memory's row. Give a passage's document by its number, and any terms that are known already."""
    _put_row(rows, memory, document, terms, reach)
    if not document and (memory.handed_over or memory.differs_from or is_shared(rows, memory.scope, memory.key)):
        _update_same_key(rows, memory.scope, memory.key)


def _update_same_key(rows: Rows, scope: str, key: str) -> None:
    for memory in rows_to_update(rows, scope, key):
        _put_row(rows, memory, None, None, None)


def _put_row(rows: Rows, memory: Memory, document: int | None, terms: str | None, reach: str | None) -> None:
    reach = reach or reach_of_memory(memory)
    memory = rows.with_lifetime(memory)
    kinds = {memory.kind}
    if not document:
        kinds |= _stored_kinds(rows, memory.id)
        memory = with_outcomes_and_check(rows, memory)
    details = memory.details
    lane, place = _lane_of(memory)
    is_agents_rule = details.automatic and memory.kind == RULE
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
        "tags": as_json([fold(tag) for tag in memory.tags]),
        "expires": 0 if details.ended else memory.expires and memory.expires.timestamp(),
        "created": memory.created.timestamp(),
        "updated": memory.updated.timestamp(),
        "recurrences": memory.recurrences,
        "terms": indexed_terms(memory) if terms is None else terms,
        "data": MEMORIES.pack(memory),
        "folded": fold(memory.text) if document else literal_text(memory),
        "document": document,
        # A file's time has only millisecond precision, so it can seem slightly earlier than the publication.
        "published": memory.published and memory.published.timestamp() - 0.001,
        "digest": memory.digest if memory.published or memory.store == REPO else None,
        "waits": _belongs_in_inbox(memory),
        "until": details.until,
        "lane": lane,
        "place": place,
        "review_by": details.review_by and details.review_by.isoformat(),
        "activated_in": rule_rows.session_of(memory.provenance, memory.created) if is_agents_rule else None,
        "weight": memory.weight,
        "signature": as_json(sorted(digests_of(details.signature))) if details.signature else None,
        "names_code": not document and may_name_code(memory),
        "stale": bool(memory.stale),
        "handed_over": memory.handed_over,
    }
    rows.db.execute(_upsert_query(tuple(row)), tuple(row.values()))
    rows.db.execute("REPLACE INTO changes (n) SELECT n FROM memories WHERE id = ?", (memory.id,))
    rows.db.execute("INSERT OR IGNORE INTO reaches VALUES (?)", (reach,))
    if not document:
        _update_dependents(rows, memory.id, memory, reach, kinds)


@functools.cache
def _upsert_query(names: tuple[str, ...]) -> str:
    columns, marks = ", ".join(names), ", ".join("?" * len(names))
    new_values = ", ".join(f"excluded.{name}" for name in names)
    return (
        f"INSERT INTO memories ({columns}) VALUES ({marks}) ON CONFLICT (id) DO UPDATE SET ({columns}) = ({new_values})"
    )


def indexed_terms(memory: Memory) -> str:
    return " ".join(terms_of(searchable_text(memory)))


def searchable_text(memory: Memory) -> str:
    """All the words that a memory is found by. Its cues come last, which `Row.terms_without_cues` relies on."""
    covered = (path for path in memory.paths if not path.startswith("!"))
    labels = (*memory.tags, *covered, *memory.details.triggers, *memory.details.commands, memory.details.subject or "")
    return "\n".join(
        [memory.explicit_key or "", memory.distinct_title or "", memory.body, *labels, *memory.details.cues]
    )


def literal_text(memory: Memory) -> str:
    """The text that a substring search looks in. Unlike a search by words, it includes a key that Lore generated."""
    made_up_key = "" if memory.explicit_key else memory.key
    return fold(made_up_key + searchable_text(memory))


def refresh_record(rows: Rows, record: str) -> None:
    """Rewrite a record's rows in every store, after its outcomes or its staleness check have changed."""
    query = "SELECT data, reach FROM memories WHERE id >= ? AND id < ? AND document IS NULL"
    for data, reach in rows.db.execute(query, (record, f"{record}~")).fetchall():
        put(rows, MEMORIES.unpack(data), reach=reach)


def _belongs_in_inbox(memory: Memory) -> bool:
    needs_decision = memory.status == ACTIVE and (memory.outcomes.failing or memory.awaits_branch_promotion)
    if memory.differs_from or memory.purged_from:
        return True
    return bool(memory.conflicts or memory.proposals or needs_decision or "contradicts" in memory.verdicts.values())


def _lane_of(memory: Memory) -> tuple[str | None, float | None]:
    """The memory's section in a briefing, and its sort key there (lowest first). Both are None if ranked by score."""
    details = memory.details
    newest_first = -memory.updated.timestamp()
    tie_break = newest_first / 1e10
    if details.pinned:
        return PIN, -details.priority - (_FAR if details.read_only else 0)
    if details.handoff:
        return HANDOFF, newest_first
    if details.forms and not memory.is_silenced:
        return TRAP, -memory.recurrences + tie_break
    if details.signature or memory.is_silenced:
        return QUIET, newest_first
    if memory.kind == TASK and details.due:
        return TASK, details.due.toordinal()
    if memory.kind == TASK:
        return TASK, (_FAR - 1 if details.started else _FAR) + tie_break
    if memory.kind == DIGEST and details.period:
        last_day = int("0" + "".join(filter(str.isdecimal, details.period[-10:])))
        return DIGEST, -last_day + tie_break
    return (memory.kind, newest_first) if memory.kind in (RULE, STATE, DIGEST) else (None, None)


def _update_dependents(rows: Rows, id_: str, memory: Memory | None, reach: str, kinds: set[str]) -> None:
    """Update a memory's anchors and claims, and the memories that end with it. `kinds`: its old and new kind."""
    update_anchors(rows.db, id_, memory)
    if DECISION in kinds:
        update_decision_claims(rows.db, id_, memory if memory and memory.kind == DECISION else None, reach)
    for kind in kinds & {TASK, DECISION}:
        until = f"{kind}:{id_.partition('@')[0]}"
        dependents = rows.db.execute("SELECT data, reach FROM memories WHERE until = ?", (until,)).fetchall()
        for data, dependent_reach in dependents:
            if (dependent := MEMORIES.unpack(data)).details.ended != rows.has_ended(until, dependent.store):
                put(rows, dependent, reach=dependent_reach)


def _stored_kinds(rows: Rows, id_: str) -> set[str]:
    """The kind that a memory's row has now, as a set that is empty if there is no row."""
    return {kind for (kind,) in rows.db.execute("SELECT kind FROM memories WHERE id = ?", (id_,))}
