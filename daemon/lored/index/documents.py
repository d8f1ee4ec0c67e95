"""The documents' rows. They come from the files themselves, so a rebuilt index gets them by reading those again."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lored.index.claims import first_recorded, follow_passage, set_claims
from lored.index.packing import MEMORIES
from lored.index.rows import Rows
from lored.index.upsert import put
from lored.model.graph.claims import PAGE, Claim, Evidence, Site
from lored.model.memories import Memory


def _below(folder: Path) -> tuple[bytes, bytes]:
    start = os.fsencode(os.path.join(folder, ""))
    return start, start + b"\xff"


class Documents:
    """Each method that changes something is one transaction."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._db = rows.db

    def stamps(self, within: Path | None = None) -> dict[Path, str | None]:
        """Of a document, of all those in a folder, or of all."""
        query = "SELECT path, stamp FROM documents_read"
        where = f"{query} WHERE path = ? OR path BETWEEN ? AND ?"
        rows = self._db.execute(where, (bytes(within), *_below(within))) if within else self._db.execute(query)
        return {Path(os.fsdecode(path)): stamp for path, stamp in rows}

    def faults(self, within: Path, limit: int) -> dict[str, str]:
        """The files that were not read, or not all of which was."""
        query = "SELECT path, fault FROM documents_read WHERE fault IS NOT NULL AND path BETWEEN ? AND ?"
        rows = self._db.execute(f"{query} ORDER BY skipped, path LIMIT ?", (*_below(within), limit))
        return {os.fsdecode(path): fault for path, fault in rows}

    def problems(self, limit: int) -> list[tuple[str, str]]:
        """The same, but for those that are simply of another kind."""
        query = "SELECT path, fault FROM documents_read WHERE fault IS NOT NULL AND NOT skipped LIMIT ?"
        return [(os.fsdecode(path), fault) for path, fault in self._db.execute(query, (limit,))]

    def totals(self, within: Path) -> tuple[int, int]:
        """Documents and passages."""
        query = "SELECT count(DISTINCT d.n), count(*) FROM documents_read d JOIN memories ON document = d.n"
        documents, passages = self._db.execute(f"{query} WHERE path BETWEEN ? AND ?", _below(within)).fetchone()
        return documents, passages

    def begin(self, path: Path) -> int:
        with self._db:
            query = "INSERT INTO documents_read (path) VALUES (?) ON CONFLICT DO UPDATE SET stamp = NULL RETURNING n"
            return int(self._db.execute(query, (bytes(path),)).fetchall()[0][0])

    def put_passages(self, document: int, passages: Iterable[tuple[Memory, str]]) -> None:
        """One that has only moved to another line keeps its row, and its place in the text index."""
        with self._db:
            for passage, terms in passages:
                held = self._db.execute("SELECT data FROM memories WHERE id = ?", (passage.id,)).fetchone()
                if held is None:
                    put(self._rows, passage, document, terms)
                elif (before := MEMORIES.unpack(held[0])).provenance != passage.provenance:
                    moved = MEMORIES.pack(replace(before, provenance=passage.provenance))
                    self._db.execute("UPDATE memories SET data = ? WHERE id = ?", (moved, passage.id))
                else:
                    continue
                follow_passage(self._db, passage)

    def passages_of(self, document: int, *, but: set[str]) -> list[tuple[int, str]]:
        rows = self._db.execute("SELECT n, id FROM memories WHERE document = ?", (document,))
        return [(n, id_) for n, id_ in rows if id_ not in but]

    def drop_passages(self, passages: list[tuple[int, str]]) -> None:
        with self._db:
            for n, id_ in passages:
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
        origin = f"document {document}"
        # An edit elsewhere in the file does not make what it said before any newer.
        known = {fact: datetime.fromtimestamp(at, UTC) for fact, at in first_recorded(self._db, origin).items()}
        with self._db:
            set_claims(
                self._db,
                origin,
                (Evidence(claim, site, PAGE, known.get(claim.fact_id, written)) for claim, site in claims),
            )
            query = "UPDATE documents_read SET stamp = ?, skipped = ?, fault = ? WHERE n = ?"
            self._db.execute(query, (stamp, skipped, fault, document))

    def forget(self, document: int) -> None:
        with self._db:
            set_claims(self._db, f"document {document}", ())
            self._db.execute("DELETE FROM documents_read WHERE n = ?", (document,))

    def unextracted(self, after: int, limit: int, *, retry: bool, least: int) -> list[tuple[int, Memory]]:
        """The next passages, by number, of which a model has not been asked."""
        query = """SELECT n, data FROM memories WHERE n > ? AND document IS NOT NULL AND length(folded) >= ?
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
