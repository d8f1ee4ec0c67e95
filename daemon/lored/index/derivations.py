"""Queries that find everything that came from a scope, a document or a session, mainly so that it can be purged.

They walk whole tables, and do not check visibility.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import msgspec

from lored.index.database import as_json
from lored.index.packing import ENTRIES, MEMORIES
from lored.index.rows import Row, Rows
from lored.model.caller import Provenance
from lored.model.graph.claims import Extraction, Site
from lored.model.memories import MEMORY, Memory

_AMONG = "(SELECT value FROM json_each(?))"


def scopes(rows: Rows) -> list[str]:
    """Every scope, under the name that it was written with. The other functions here expect such names too."""
    query = "SELECT written_scope FROM tallies UNION SELECT scope FROM claims"
    return [scope for (scope,) in rows.db.execute(query)]


def sizes(rows: Rows, store: str) -> list[tuple[str, int]]:
    """A store's scopes, each with how many memories it has. A scope may be listed twice."""
    query = """SELECT scope, count FROM tallies WHERE store = ? AND count AND status != 'passage'
        UNION ALL SELECT DISTINCT scope, 0 FROM claims WHERE store = ?"""
    return rows.db.execute(query, (store, store)).fetchall()


def memories_in(rows: Rows, scopes: Collection[str]) -> Iterator[Memory]:
    query = f"""SELECT n, id, scope, updated, '', NULL, data FROM memories
        WHERE written_scope IN {_AMONG} AND document IS NULL"""
    return (Row(*row).memory() for row in rows.db.execute(query, (as_json(list(scopes)),)).fetchall())


def repository_files(rows: Rows) -> list[Memory]:
    return [MEMORIES.unpack(data) for (data,) in rows.db.execute("SELECT data FROM memories WHERE store = 'repo'")]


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


def claim_records_in(rows: Rows, scopes: Collection[str], but_reaches: Collection[str] = ()) -> list[tuple[str, str]]:
    """The store and record of each claim that an agent or a person has made in these scopes."""
    condition = f"scope IN {_AMONG} AND reach NOT IN {_AMONG}"
    return _records(rows, condition, as_json(list(scopes)), as_json(list(but_reaches)))


def corrections_of(rows: Rows, documents: Iterable[Path]) -> list[tuple[str, str]]:
    """The store and record of each claim that quotes a fact of these documents in order to end, retract or flag it."""
    numbers = _document_numbers(rows, documents)
    origins = f"""SELECT 'document ' || value FROM json_each(?)
        UNION SELECT 'passage ' || id FROM memories WHERE document IN {_AMONG}"""
    stated = f"SELECT subject, predicate, coalesce(other, fact) FROM claims WHERE origin IN ({origins})"
    return _records(rows, f"sort = 1 AND (subject, predicate, coalesce(other, fact)) IN ({stated})", numbers, numbers)


def _records(rows: Rows, condition: str, *values: str) -> list[tuple[str, str]]:
    # Only the origin of a journaled claim, `RECORD@STORE`, has no space in it.
    query = f"SELECT DISTINCT store, origin FROM claims WHERE origin NOT LIKE '% %' AND {condition}"
    return [(store, origin.partition("@")[0]) for store, origin in rows.db.execute(query, values)]


def documents_in(rows: Rows, scopes: Collection[str], reaches: Collection[str]) -> list[Path]:
    query = f"""SELECT DISTINCT path FROM documents_read d JOIN memories ON document = d.n
        WHERE written_scope IN {_AMONG} AND reach IN {_AMONG}"""
    return [
        Path(os.fsdecode(path)) for (path,) in rows.db.execute(query, (as_json(list(scopes)), as_json(list(reaches))))
    ]


def document_of(rows: Rows, passage: str) -> Path:
    query = "SELECT path FROM documents_read d JOIN memories ON document = d.n WHERE id = ?"
    return Path(os.fsdecode(rows.db.execute(query, (passage,)).fetchone()[0]))


def passages_only_in(rows: Rows, documents: Iterable[Path]) -> list[str]:
    """The hashes of the passages that are in these documents and in no other."""
    numbers = _document_numbers(rows, documents)
    query = f"""SELECT key FROM memories WHERE document IN {_AMONG}
        EXCEPT SELECT key FROM memories WHERE document IS NOT NULL AND document NOT IN {_AMONG}"""
    return [key for (key,) in rows.db.execute(query, (numbers, numbers))]


def orphaned_extractions(rows: Rows) -> list[str]:
    """The hashes of passages that have an extraction but are no longer in any document. Their source is unknown."""
    query = "SELECT passage, data FROM extractions WHERE NOT EXISTS (SELECT 1 FROM memories WHERE key = passage)"
    return [passage for passage, data in rows.db.execute(query) if "site" not in ENTRIES.unpack(data).body]


def extracted_turns(rows: Rows) -> list[tuple[str, Site]]:
    """The hash and the site of each turn of a session from which facts were extracted."""
    matches = rows.db.execute("SELECT data FROM extractions WHERE instr(data, ?)", (b'"site":',))
    extractions = (msgspec.convert(ENTRIES.unpack(data).body, Extraction) for (data,) in matches)
    return [(extraction.passage, extraction.site) for extraction in extractions if extraction.site]


def _document_numbers(rows: Rows, documents: Iterable[Path]) -> str:
    query = "SELECT n FROM documents_read WHERE path = ?"
    return as_json([n for path in documents for (n,) in rows.db.execute(query, (bytes(path),))])
