"""Queries of the index for all that came from a scope, a document or a session.

They walk whole tables, and do not check visibility. They expect scopes under the names that they were written with.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import msgspec

from lored.index.database import as_json
from lored.index.inventory import AMONG, claim_records_where
from lored.index.packing import ENTRIES, MEMORIES
from lored.index.rows import Row, Rows
from lored.model.caller import Provenance
from lored.model.graph.claims import Extraction, Site
from lored.model.memories import MEMORY, Memory


def memories_in(rows: Rows, scopes: Collection[str]) -> Iterator[Memory]:
    query = f"""SELECT n, id, scope, updated, '', NULL, data FROM memories
        WHERE written_scope IN {AMONG} AND document IS NULL"""
    return (Row(*row).memory() for row in rows.db.execute(query, (as_json(list(scopes)),)).fetchall())


def written_by_lore(rows: Rows) -> Iterator[Memory]:
    """The scheduled digests, and the lessons, fixes, rules and hand-offs that were drawn from sessions."""
    query = "SELECT data FROM memories WHERE document IS NULL AND instr(data, ?)"
    matches = rows.db.execute(query, (b'"provenance":{"kind":"daemon"',)).fetchall()
    memories = (MEMORIES.unpack(data) for (data,) in matches)
    return (memory for memory in memories if memory.provenance and not memory.provenance.file)


def written_by(rows: Rows, store: str, is_wanted: Callable[[Provenance], bool]) -> set[str]:
    """A store's records that have an entry from a caller that `is_wanted` accepts."""
    entries = rows.db.execute("SELECT record, data FROM entries WHERE store = ?", (store,))
    return {record for record, data in entries if (caller := ENTRIES.unpack(data).caller) and is_wanted(caller)}


def promotions(rows: Rows) -> Iterator[tuple[str, str, str, str]]:
    """For each memory promoted to a team: its record, and the store, record and entry of its copy."""
    query = "SELECT store, data FROM entries WHERE store NOT IN ('device', 'personal') AND instr(data, ?)"
    for store, data in rows.db.execute(query, (b'"source":',)).fetchall():
        if (entry := ENTRIES.unpack(data)).type == MEMORY and "source" in entry.body:
            yield entry.body["source"], store, entry.record, entry.id


def corrections_of(rows: Rows, documents: Iterable[Path]) -> list[tuple[str, str]]:
    """The store and record of each claim that quotes a fact of these documents in order to end, retract or flag it."""
    numbers = _document_numbers(rows, documents)
    origins = f"""SELECT 'document ' || value FROM json_each(?)
        UNION SELECT 'passage ' || id FROM memories WHERE document IN {AMONG}"""
    stated = f"SELECT subject, predicate, coalesce(other, fact) FROM claims WHERE origin IN ({origins})"
    condition = f"sort = 1 AND (subject, predicate, coalesce(other, fact)) IN ({stated})"
    return claim_records_where(rows, condition, numbers, numbers)


def documents_in(rows: Rows, scopes: Collection[str], reaches: Collection[str]) -> list[Path]:
    query = f"""SELECT DISTINCT path FROM documents_read d JOIN memories ON document = d.n
        WHERE written_scope IN {AMONG} AND reach IN {AMONG}"""
    matches = rows.db.execute(query, (as_json(list(scopes)), as_json(list(reaches))))
    return [Path(os.fsdecode(path)) for (path,) in matches]


def document_of(rows: Rows, passage: str) -> Path:
    query = "SELECT path FROM documents_read d JOIN memories ON document = d.n WHERE id = ?"
    return Path(os.fsdecode(rows.db.execute(query, (passage,)).fetchone()[0]))


def passages_only_in(rows: Rows, documents: Iterable[Path]) -> list[str]:
    """The hashes of the passages that are in these documents and in no other."""
    numbers = _document_numbers(rows, documents)
    query = f"""SELECT key FROM memories WHERE document IN {AMONG}
        EXCEPT SELECT key FROM memories WHERE document IS NOT NULL AND document NOT IN {AMONG}"""
    return [key for (key,) in rows.db.execute(query, (numbers, numbers))]


def orphaned_extractions(rows: Rows) -> list[str]:
    """The hashes of passages that have an extraction but are no longer in any document. Their source is unknown."""
    query = "SELECT passage, data FROM extractions WHERE NOT EXISTS (SELECT 1 FROM memories WHERE key = passage)"
    return [passage for passage, data in rows.db.execute(query) if "site" not in ENTRIES.unpack(data).body]


def extracted_turns(rows: Rows) -> list[tuple[str, Site]]:
    """For each turn of a session from which facts were extracted, its hash and where it came from."""
    matches = rows.db.execute("SELECT data FROM extractions WHERE instr(data, ?)", (b'"site":',))
    extractions = (msgspec.convert(ENTRIES.unpack(data).body, Extraction) for (data,) in matches)
    return [(extraction.passage, extraction.site) for extraction in extractions if extraction.site]


def _document_numbers(rows: Rows, documents: Iterable[Path]) -> str:
    query = "SELECT n FROM documents_read WHERE path = ?"
    return as_json([n for path in documents for (n,) in rows.db.execute(query, (bytes(path),))])
