"""The index's rows for documents and their passages. No journal holds them, so a rebuild reads the files again."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lored.index.claims import set_claims, update_passage_claims
from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.index.upsert import put
from lored.model.graph.claims import PAGE_RANK, Claim, Evidence, Site
from lored.model.memories import Memory


def _path_range(folder: Path) -> tuple[bytes, bytes]:
    """The bounds between which every path inside a folder sorts."""
    start = os.fsencode(os.path.join(folder, ""))
    return start, start + b"\xff"


class Documents:
    """Reads and writes documents' rows. The caller commits."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._db = rows.db

    def stamps(self, within: Path | None = None) -> dict[Path, str | None]:
        """Each document's stamp when it was last read (see `documents/library.py`). `within` is a file or a folder."""
        query = "SELECT path, stamp FROM documents_read"
        where = f"{query} WHERE path = ? OR path BETWEEN ? AND ?"
        rows = self._db.execute(where, (bytes(within), *_path_range(within))) if within else self._db.execute(query)
        return {Path(os.fsdecode(path)): stamp for path, stamp in rows}

    def faults(self, within: Path, limit: int) -> dict[str, str]:
        """Why each file in a folder was skipped or only partly read."""
        query = "SELECT path, fault FROM documents_read WHERE fault IS NOT NULL AND path BETWEEN ? AND ?"
        rows = self._db.execute(f"{query} ORDER BY skipped, path LIMIT ?", (*_path_range(within), limit))
        return {os.fsdecode(path): fault for path, fault in rows}

    def problems(self, limit: int) -> list[tuple[str, str]]:
        """The faults to report from any folder. Files that are skipped on purpose, as for their type, are left out."""
        query = "SELECT path, fault FROM documents_read WHERE fault IS NOT NULL AND NOT skipped LIMIT ?"
        return [(os.fsdecode(path), fault) for path, fault in self._db.execute(query, (limit,))]

    def totals(self, within: Path) -> tuple[int, int]:
        """How many documents and how many passages a folder has."""
        query = "SELECT count(DISTINCT d.n), count(*) FROM documents_read d JOIN memories ON document = d.n"
        query += " AND kind = 'passage'"
        documents, passages = self._db.execute(f"{query} WHERE path BETWEEN ? AND ?", _path_range(within)).fetchone()
        return documents, passages

    def of_file(self, path: Path) -> tuple[int, str | None] | None:
        """How many passages a file has, and its fault. None if no file at that path has been read."""
        query = "SELECT (SELECT count(*) FROM memories WHERE document = d.n), fault FROM documents_read d"
        row = self._db.execute(f"{query} WHERE path = ?", (bytes(path),)).fetchone()
        return (row[0], row[1]) if row else None

    def begin(self, path: Path) -> int:
        """Mark a document as being read, and return its number."""
        query = "INSERT INTO documents_read (path) VALUES (?) ON CONFLICT DO UPDATE SET stamp = NULL RETURNING n"
        return int(self._db.execute(query, (bytes(path),)).fetchall()[0][0])

    def put_passage(self, document: int, passage: Memory, terms: str) -> None:
        """Add a passage. One whose line or standing alone has changed is not indexed again."""
        row = self._db.execute("SELECT data FROM memories WHERE id = ?", (passage.id,)).fetchone()
        if row is None:
            put(self._rows, passage, document, terms)
        else:
            before = MEMORIES.unpack(row[0])
            after = replace(before, provenance=passage.provenance, standing=passage.standing)
            if after == before:
                return
            self._db.execute("UPDATE memories SET data = ? WHERE id = ?", (MEMORIES.pack(after), passage.id))
        update_passage_claims(self._db, passage)

    def passages_of(self, document: int, *, but: set[str]) -> list[tuple[int, str]]:
        rows = self._db.execute("SELECT n, id FROM memories WHERE document = ?", (document,))
        return [(n, id_) for n, id_ in rows if id_ not in but]

    def drop_passage(self, n: int, id_: str) -> None:
        self._db.execute("DELETE FROM memories WHERE n = ?", (n,))
        self._db.execute("REPLACE INTO changes (n) VALUES (?)", (n,))
        set_claims(self._db, f"passage {id_}", ())

    def finish(
        self,
        document: int,
        stamp: str,
        claims: Iterable[tuple[Claim, Site]],
        written: datetime,
        fault: str | None,
        *,
        skipped: bool = False,
    ) -> None:
        """Mark a document as read, and replace its claims."""
        origin = f"document {document}"
        # A claim that the document already made keeps its time when another part of the file is edited.
        rows = self._db.execute("SELECT fact, recorded FROM claims WHERE origin = ?", (origin,))
        times = {fact: datetime.fromtimestamp(recorded, UTC) for fact, recorded in rows}
        evidence = [Evidence(claim, site, PAGE_RANK, written) for claim, site in claims]
        if times:
            evidence = [replace(item, recorded=times.get(item.fact_id, written)) for item in evidence]
        set_claims(self._db, origin, evidence)
        query = "UPDATE documents_read SET stamp = ?, skipped = ?, fault = ? WHERE n = ?"
        self._db.execute(query, (stamp, skipped, fault, document))

    def forget(self, document: int) -> None:
        set_claims(self._db, f"document {document}", ())
        self._db.execute("DELETE FROM documents_read WHERE n = ?", (document,))

    def unextracted(self, after: int, limit: int, *, retry: bool, least: int) -> list[tuple[int, Memory]]:
        """The passages after row `after`, at least `least` characters long, whose facts no model has extracted."""
        query = """SELECT n, data FROM memories WHERE n > ? AND document IS NOT NULL AND length(folded) >= ?
            AND kind = 'passage'
            AND NOT EXISTS (SELECT 1 FROM extractions WHERE passage = key AND NOT (failed AND ?)) ORDER BY n LIMIT ?"""
        return [(n, MEMORIES.unpack(data)) for n, data in self._db.execute(query, (after, least, retry, limit))]

    def last_number(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(n), 0) FROM memories").fetchone()[0])

    def failed_extractions(self) -> int:
        query = "SELECT count(*) FROM extractions WHERE failed AND EXISTS (SELECT 1 FROM memories WHERE key = passage)"
        return int(self._db.execute(query).fetchone()[0])

    def is_extracted(self, passage: str, *, retry: bool) -> bool:
        query = "SELECT 1 FROM extractions WHERE passage = ? AND NOT (failed AND ?)"
        return self._db.execute(query, (passage, retry)).fetchone() is not None
