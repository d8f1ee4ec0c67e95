"""The text index: which memories or passages hold a term, and how many do.

A tantivy commit takes tens of milliseconds, too long for a write to wait. So a change is first held in a small
overlay in memory, where it is findable at once, and committed later together with others. Tantivy records how far
along the rows' `changes` it has come, and after a crash the overlay is filled again from there.
"""

import contextlib
import heapq
import itertools
import math
import os
import re
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import tantivy
from tantivy import Occur, Query

from lored.index.database import Unusable
from lored.system import disk

_FOLDER = "text"
# The least that tantivy accepts.
_WRITER_BYTES = 15_000_000
# Rows are numbered from 1, which leaves this number for the document that holds the position.
_POSITION = 0
# Rust has two ways to print an error of the system.
_ERRNO = re.compile(r"(?:os error|Os \{ code:) (\d+)")
_MOST_EQUALS = 2_000
# From this many holders on, a term's rough frequency is used as it is: counting takes long, and changes little.
_MOST_COUNTED = 500
_SEGMENT_FILES = (".idx", ".term", ".pos", ".store", ".fast", ".fieldnorm", ".del")

_builder = tantivy.SchemaBuilder()
_builder.add_integer_field("n", indexed=True, fast=True)
_builder.add_float_field("updated", fast=True)
_builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
_builder.add_text_field("labels", tokenizer_name="raw", index_option="basic")
_builder.add_integer_field("position", stored=True)
_SCHEMA = _builder.build()

# Each inner collection is a choice: a memory must have one label from every one.
Narrowing = Sequence[Collection[str]]


def label(facet: str, value: str) -> str:
    return f"{facet}:{value}"


class Document(NamedTuple):
    seq: int
    n: int
    # Both are empty for a memory that is gone.
    terms: str
    labels: frozenset[str]
    updated: float


def changed_documents(db: sqlite3.Connection, after: int) -> Iterator[Document]:
    query = "SELECT * FROM documents WHERE seq > ? ORDER BY seq"
    for seq, n, terms, reach, scope, status, kind, tags, updated in db.execute(query, (after,)):
        facets = [("reach", reach), ("scope", scope), ("status", status), ("kind", kind)] if reach else []
        facets += [("tag", tag) for tag in msgspec.json.decode(tags or "[]")]
        yield Document(seq, n, terms or "", frozenset(label(*facet) for facet in facets), updated or 0.0)


@contextlib.contextmanager
def _noticing_damage() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if (found := _ERRNO.search(str(error))) and (code := int(found[1])) in disk.ERRNOS:
            raise OSError(code, os.strerror(code)) from None
        # Tantivy reports a damaged file as a ValueError, or panics, which is not even an Exception.
        if isinstance(error, ValueError | OSError) or type(error).__name__ == "PanicException":
            raise Unusable(f"its text index cannot be used ({error})") from None
        raise


def build(folder: Path, db: sqlite3.Connection) -> None:
    (folder / _FOLDER).mkdir()
    with _noticing_damage():
        _commit(tantivy.Index(_SCHEMA, str(folder / _FOLDER)), changed_documents(db, 0), 0, 0)


def _commit(index: tantivy.Index, documents: Iterator[Document], position: int, last_n: int) -> None:
    # A writer keeps threads and an arena, so there is one only while there is something to write.
    writer = index.writer(_WRITER_BYTES, 1)
    try:
        writer.delete_documents_by_query(_is_number([_POSITION]))
        committed = last_n
        for document in documents:
            if document.n <= committed:
                writer.delete_documents_by_query(_is_number([document.n]))
            if document.labels:
                fields = {
                    "n": document.n,
                    "updated": document.updated,
                    "terms": document.terms,
                    "labels": list(document.labels),
                }
                writer.add_document(tantivy.Document.from_dict(fields, _SCHEMA))
            position, last_n = max(position, document.seq), max(last_n, document.n)
        writer.add_document(tantivy.Document.from_dict({"n": _POSITION, "position": [position, last_n]}, _SCHEMA))
        writer.commit()
    finally:
        writer.wait_merging_threads()


class TextIndex:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self._folder = folder / _FOLDER
        self._db = db
        self._overlay: dict[int, Document] = {}
        self._postings: defaultdict[str, set[int]] = defaultdict(set)
        # The memories whose committed document is outdated by one in the overlay.
        self._outdated: set[int] = set()
        with _noticing_damage():
            self._index = tantivy.Index.open(str(self._folder))
            # The default policy polls the folder.
            self._index.config_reader("manual")
            self._adopt_commit()
        self._seen = self._position
        if self._position > db.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()[0]:
            raise Unusable("its text index is ahead of its rows")

    @property
    def uncommitted(self) -> int:
        return len(self._overlay)

    def exists(self) -> bool:
        return (self._folder / "meta.json").exists()

    def follow_rows(self) -> None:
        """Make findable whatever has changed in the rows."""
        for document in changed_documents(self._db, self._seen):
            self._drop(document.n)
            self._overlay[document.n] = document
            for term in document.terms.split():
                self._postings[term].add(document.n)
            if document.n <= self._last_n:
                self._outdated.add(document.n)
            self._seen = document.seq

    def pending(self) -> list[Document]:
        return list(self._overlay.values())

    def commit(self, documents: list[Document]) -> None:
        """Blocks: call it in a thread, and `committed` afterwards on the loop."""
        with _noticing_damage():
            _commit(self._index, iter(documents), self._position, self._last_n)
            self._index.reload()

    def commit_rows(self) -> None:
        """Commit whatever has changed in the rows, by way of no overlay. Blocks."""
        if self.is_behind():
            with _noticing_damage():
                _commit(self._index, changed_documents(self._db, self._position), self._position, self._last_n)
            self.reload()

    def is_behind(self) -> bool:
        return bool(self._position < self._db.execute("SELECT coalesce(max(seq), 0) FROM changes").fetchone()[0])

    def reload(self) -> None:
        """See what has been committed, by this process or another."""
        with _noticing_damage():
            self._index.reload()
        self.committed()

    def committed(self) -> None:
        with _noticing_damage():
            self._adopt_commit()
        self._overlay = {n: document for n, document in self._overlay.items() if document.seq > self._position}
        self._outdated = {n for n in self._overlay if n <= self._last_n}
        self._postings = defaultdict(set)
        for n, document in self._overlay.items():
            for term in document.terms.split():
                self._postings[term].add(n)

    def verify(self) -> None:
        """Check each file against the checksum in its footer, which tantivy writes but never reads. Blocks."""
        for path in self._folder.iterdir():
            if path.suffix in _SEGMENT_FILES and not _is_intact(path):
                raise Unusable(f"its file {path.name} is damaged")

    def rough_frequency(self, term: str) -> int:
        """At least the number of memories that hold a term, at next to no cost."""
        try:
            return self._searcher.doc_freq("terms", term) + len(self._postings.get(term, ()))
        except BaseException:
            with _noticing_damage():
                raise

    def frequencies(self, terms: Sequence[str], narrowing: Narrowing) -> dict[str, int]:
        """How many memories hold each term, so that a score does not depend on what has been committed."""
        conditions = self._conditions(narrowing)
        found = {}
        with _noticing_damage():
            for term in terms:
                if not narrowing and (rough := self.rough_frequency(term)) > _MOST_COUNTED:
                    found[term] = rough
                    continue
                query = _has_term(term)
                if conditions:
                    query = Query.boolean_query([(Occur.Must, query), *conditions])
                committed: int = self._searcher.search(query, 1, count=True).count  # type: ignore[attr-defined]
                found[term] = committed + len(self._narrowed(self._postings.get(term, ()), narrowing))
        return found

    def candidates(
        self,
        weights: Mapping[str, float],
        narrowing: Narrowing,
        limit: int,
        *,
        newest_of_equals: bool = False,
        during: Sequence[tuple[float, float]] = (),
    ) -> tuple[list[int], bool]:
        """The numbers of the memories that match best, in no order, and whether there may be more."""
        any_term = Query.boolean_query([(Occur.Should, self._weighted(*pair)) for pair in weights.items()])
        conditions = [*self._conditions(narrowing), *_during(during)]
        query = Query.boolean_query([(Occur.Must, any_term), *conditions])
        with _noticing_damage():
            hits = self._sifted(any_term, conditions, limit) if not during and self._passes_most(narrowing) else None
            hits = self._searcher.search(query, limit, count=False).hits if hits is None else hits
            if (
                newest_of_equals
                and len(hits) == limit
                and math.isclose(hits[-1][0], hits[limit // 2 - 1][0], rel_tol=1e-5)
            ):
                hits = self._newest_of_equals(query, limit)
            numbers = self._searcher.fast_field_values("n", [address for _, address in hits])
        scores: defaultdict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for n in self._postings.get(term, ()):
                scores[n] += weight
        fresh, overlay = self._narrowed(scores, narrowing), self._overlay
        best = heapq.nlargest(limit, fresh, key=lambda n: (scores[n], -overlay[n].terms.count(" "), overlay[n].updated))
        return [int(n or 0) for n in numbers] + best, len(hits) == limit or len(fresh) > limit

    def _passes_most(self, narrowing: Narrowing) -> bool:
        holders = (sum(self._searcher.doc_freq("labels", name) for name in choice) for choice in narrowing)
        return math.prod(its / self._searcher.num_docs for its in holders) >= 0.65

    def _sifted(
        self, any_term: Query, conditions: list[tuple[Occur, Query]], limit: int
    ) -> list[tuple[float, tantivy.DocAddress]] | None:
        """The same hits in less time, if enough of the best of all meet the conditions.

        Tantivy skips the blocks that cannot score only in a query that has no condition.
        """
        hits = self._searcher.search(any_term, wanted := 2 * limit, count=False).hits
        if not (hits and conditions):
            return hits[:limit]
        numbers = [int(n or 0) for n in self._searcher.fast_field_values("n", [address for _, address in hits])]
        among = Query.boolean_query([(Occur.Should, Query.term_query(_SCHEMA, "n", n)) for n in numbers])
        sieve = Query.boolean_query([(Occur.Must, among), *conditions])
        passed = {(its.segment_ord, its.doc) for _, its in self._searcher.search(sieve, wanted, count=False).hits}
        kept = [hit for hit in hits if (hit[1].segment_ord, hit[1].doc) in passed]
        return kept[:limit] if len(kept) >= limit or len(hits) < wanted else None

    def _newest_of_equals(self, query: Query, limit: int) -> list[tuple[float, tantivy.DocAddress]]:
        """Tantivy breaks a tie by where a document lies, which changes with every commit and rebuild."""
        hits = self._searcher.search(query, max(limit, _MOST_EQUALS), count=False).hits
        least = hits[limit - 1][0]
        better = [hit for hit in hits[:limit] if hit[0] > least * (1 + 1e-5)]
        equals = list(itertools.takewhile(lambda hit: hit[0] >= least * (1 - 1e-5), hits[len(better) :]))
        updated = self._searcher.fast_field_values("updated", [address for _, address in equals])
        newest = heapq.nlargest(limit - len(better), range(len(equals)), key=lambda at: updated[at] or 0)
        return better + [equals[at] for at in newest]

    def _weighted(self, term: str, weight: float) -> Query:
        """A term that tantivy scores by our weight, in place of its own inverse document frequency."""
        holders = min(self._searcher.doc_freq("terms", term), documents := self._searcher.num_docs)
        return Query.boost_query(_has_term(term), weight / math.log(1 + (documents - holders + 0.5) / (holders + 0.5)))

    def _conditions(self, narrowing: Narrowing) -> list[tuple[Occur, Query]]:
        conditions = []
        for choice in narrowing:
            labels = [(Occur.Should, Query.term_query(_SCHEMA, "labels", name, "basic")) for name in choice]
            conditions.append((Occur.Must, Query.const_score_query(Query.boolean_query(labels), 0.0)))
        if self._outdated:
            conditions.append((Occur.MustNot, _is_number(list(self._outdated))))
        return conditions

    def _narrowed(self, numbers: Collection[int], narrowing: Narrowing) -> Collection[int]:
        for choice in narrowing:
            numbers = [n for n in numbers if not self._overlay[n].labels.isdisjoint(choice)]
        return numbers

    def _drop(self, n: int) -> None:
        if document := self._overlay.pop(n, None):
            for term in document.terms.split():
                self._postings[term].discard(n)

    def _adopt_commit(self) -> None:
        self._searcher = self._index.searcher()
        hits = self._searcher.search(_is_number([_POSITION]), 1).hits
        if not hits:
            raise Unusable("its text index has lost its position")
        self._position: int
        self._last_n: int
        self._position, self._last_n = self._searcher.doc(hits[0][1]).get_all("position")


def _has_term(term: str) -> Query:
    return Query.term_query(_SCHEMA, "terms", term, "freq")


def _during(spans: Sequence[tuple[float, float]]) -> list[tuple[Occur, Query]]:
    ranges = [(Occur.Should, Query.range_query(_SCHEMA, "updated", tantivy.FieldType.Float, *span)) for span in spans]
    return [(Occur.Must, Query.const_score_query(Query.boolean_query(ranges), 0.0))] if spans else []


def _is_number(numbers: list[int]) -> Query:
    return Query.term_set_query(_SCHEMA, "n", numbers)


def _is_intact(path: Path) -> bool:
    """A file is its content, a JSON footer, the footer's length and a magic number."""
    try:
        with path.open("rb") as file:
            end = file.seek(-8, 2)
            footer_bytes = int.from_bytes(file.read(4), "little")
            remaining = file.seek(end - footer_bytes)
            stated = msgspec.json.decode(file.read(footer_bytes))["crc"]
            file.seek(0)
            crc = 0
            while remaining and (chunk := file.read(min(remaining, 1 << 20))):
                crc, remaining = zlib.crc32(chunk, crc), remaining - len(chunk)
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return bool(crc == stated)
