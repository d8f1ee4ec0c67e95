"""The text index: which memories or passages hold a term, and how many do.

A tantivy commit takes tens of milliseconds, too long for a write to wait. So a change is first held in a small
overlay in memory, where it is findable at once, and committed later together with others. Each commit records, in
tantivy, the last row of the SQLite table `changes` that it includes. After a crash the overlay is refilled from there.
"""

import contextlib
import functools
import heapq
import itertools
import math
import os
import re
import sqlite3
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import tantivy
from tantivy import Occur, Query

from lored.index.database import IndexUnusable, connect, last_change
from lored.system import disk

_FOLDER = "text"
# The smallest memory budget that tantivy accepts for a writer.
_WRITER_BYTES = 15_000_000
# The number of a special document that stores the commit's position and the highest row number. Rows start at 1.
_POSITION = 0
# Finds the errno in a tantivy error, in either of the two ways that Rust prints one.
_ERRNO = re.compile(r"(?:os error|Os \{ code:) (\d+)")
# How many equally scored hits are compared to find the newest.
_MAX_TIES = 2_000
# A term that is in more rows than this is not counted exactly: that would be slow, and barely change its weight.
_MAX_EXACT_COUNT = 500
# An index that has not been used for this many of the scheduler's ticks is closed.
_IDLE_TICKS = 4
_SEGMENT_FILES = (".idx", ".term", ".pos", ".store", ".fast", ".fieldnorm")

_builder = tantivy.SchemaBuilder()
_builder.add_integer_field("n", indexed=True, fast=True)
_builder.add_float_field("updated", fast=True)
_builder.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
_builder.add_text_field("labels", tokenizer_name="raw", index_option="basic")
_builder.add_integer_field("position", stored=True)
_SCHEMA = _builder.build()

# A row passes if it has at least one label from each of the collections.
LabelFilters = Sequence[Collection[str]]
_Hits = list[tuple[float, tantivy.DocAddress]]


def label(facet: str, value: str) -> str:
    return f"{facet}:{value}"


class IndexedRow(NamedTuple):
    """Row `n` as the text index sees it after change number `seq`."""

    seq: int
    n: int
    # `terms` and `labels` are empty if the row was deleted.
    terms: str
    labels: frozenset[str]
    updated: float


def changed_documents(db: sqlite3.Connection, after: int) -> Iterator[IndexedRow]:
    query = "SELECT * FROM documents WHERE seq > ? ORDER BY seq"
    for seq, n, terms, reach, scope, status, kind, tags, updated in db.execute(query, (after,)):
        yield IndexedRow(seq, n, terms or "", _labels_of(reach, scope, status, kind, tags), updated or 0.0)


@functools.lru_cache(maxsize=256)
def _labels_of(reach: str | None, scope: str, status: str, kind: str, tags: str | None) -> frozenset[str]:
    facets = [("reach", reach), ("scope", scope), ("status", status), ("kind", kind)] if reach else []
    facets += [("tag", tag) for tag in msgspec.json.decode(tags or "[]")]
    return frozenset(label(*facet) for facet in facets)


@contextlib.contextmanager
def _translating_errors() -> Iterator[None]:
    """Turn tantivy's errors into `OSError` if the disk is at fault, and into `IndexUnusable` if the index is."""
    try:
        yield
    except BaseException as error:
        if (match := _ERRNO.search(str(error))) and (code := int(match[1])) in disk.ERRNOS:
            raise OSError(code, os.strerror(code)) from None
        # Tantivy reports a damaged file as a ValueError, or panics, which is not even an Exception.
        if isinstance(error, ValueError | OSError) or type(error).__name__ == "PanicException":
            raise IndexUnusable(f"its text index cannot be used ({error})") from None
        raise


def build(folder: Path, db: sqlite3.Connection) -> None:
    (folder / _FOLDER).mkdir()
    with _translating_errors():
        _commit(tantivy.Index(_SCHEMA, str(folder / _FOLDER)), changed_documents(db, 0), 0, 0)


def _commit(
    index: tantivy.Index, documents: Iterable[IndexedRow], position: int, last_n: int, *, afresh: bool = False
) -> None:
    # A writer holds threads and a memory arena, so each commit opens its own and closes it.
    writer = index.writer(_WRITER_BYTES, 1)
    try:
        # A commit that was killed may have left a file with the name that this one needs for its deletions.
        writer.garbage_collect_files()
        if afresh:
            writer.delete_all_documents()
        writer.delete_documents_by_query(_is_number([_POSITION]))
        last_committed_n = last_n
        for document in documents:
            if document.n <= last_committed_n:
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


class _OpenIndex:
    def __init__(self, folder: Path) -> None:
        self.index = tantivy.Index.open(str(folder))
        # By default the index would switch to a new commit by itself.
        self.index.config_reader("manual")
        self.searcher = self.index.searcher()


def _searcher_by_links(folder: Path) -> tantivy.Searcher:
    """Open an index whose folder is read-only. Tantivy writes a lock file even to read, so it is given links."""
    with tempfile.TemporaryDirectory() as links:
        for path in folder.iterdir():
            if path.suffix != ".lock":
                Path(links, path.name).symlink_to(path)
        return _OpenIndex(Path(links)).searcher


class TextIndex:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self._folder = folder / _FOLDER
        self._db = db
        self._overlay: dict[int, IndexedRow] = {}
        # For each term, the rows in the overlay that hold it.
        self._postings: defaultdict[str, set[int]] = defaultdict(set)
        # The rows whose committed document has been replaced by one in the overlay.
        self._outdated: set[int] = set()
        self._open: _OpenIndex | None = None
        self._read_only_searcher: tantivy.Searcher | None = None
        self._idle_ticks = 0
        with _translating_errors():
            self._adopt_commit()
        self._seen = self._position
        if self._position > last_change(db):
            raise IndexUnusable("its text index is ahead of its rows")

    @property
    def uncommitted(self) -> int:
        return len(self._overlay)

    @property
    def unfollowed(self) -> int:
        """How many changes to the rows are neither committed nor in the overlay."""
        return last_change(self._db) - self._seen

    def exists(self) -> bool:
        return (self._folder / "meta.json").exists()

    def follow_rows(self) -> None:
        """Add the rows' new changes to the overlay, where searches find them at once."""
        for document in changed_documents(self._db, self._seen):
            self._drop(document.n)
            self._add(document)
            self._seen = document.seq

    def leave_to_commit(self) -> None:
        """Keep the rows' new changes out of the overlay. Searches find them after the next commit."""
        self._seen = last_change(self._db)

    def pending(self, db: sqlite3.Connection) -> list[IndexedRow]:
        """The changes that are not committed, whether or not the overlay has them. `db` is this thread's connection."""
        return list(changed_documents(db, self._position))

    def commit(self, documents: list[IndexedRow]) -> None:
        """Write documents to tantivy. This blocks: call it in a thread, and then `committed` on the event loop."""
        with _translating_errors():
            _commit(self._index, documents, self._position, self._last_n)
            self._index.reload()

    def commit_rows(self) -> None:
        """Write the rows' new changes straight to tantivy, bypassing the overlay. This blocks."""
        if self.is_behind():
            query = "SELECT 1 FROM changes WHERE n = ? AND seq > ?"
            afresh = self._db.execute(query, (_POSITION, self._position)).fetchone() is not None
            position, last_n = (0, 0) if afresh else (self._position, self._last_n)
            with _translating_errors():
                _commit(self._index, changed_documents(self._db, position), position, last_n, afresh=afresh)
            self.reload()

    def erase_deleted(self) -> None:
        """Have the next `commit_rows` write the whole index anew, since tantivy keeps a deleted document's words.

        The request is a change to the special document, in the caller's transaction, so it outlasts a crash.
        """
        self._db.execute("REPLACE INTO changes (n) VALUES (?)", (_POSITION,))

    def is_behind(self) -> bool:
        return self._position < last_change(self._db)

    def reload(self) -> None:
        """See what has been committed, by this process or another."""
        with _translating_errors():
            self._index.reload()
        self.committed()

    def committed(self) -> None:
        """Switch searches to the latest commit, and keep in the overlay only the changes that are newer."""
        with _translating_errors():
            self._adopt_commit()
        self._seen = max(self._seen, self._position)
        newer = [document for document in self._overlay.values() if document.seq > self._position]
        self._overlay = {}
        self._outdated = set()
        self._postings = defaultdict(set)
        for document in newer:
            self._add(document)

    def verify(self) -> None:
        """Check each file against the checksum in its footer, which tantivy writes but never reads. Blocks."""
        with _translating_errors():
            paths = _committed_files(self._folder)
        for path in paths:
            if not _is_intact(path):
                raise IndexUnusable(f"its file {path.name} is damaged")

    def rough_frequency(self, term: str) -> int:
        """A cheap upper bound on how many rows hold a term. Deleted and replaced rows may be counted too."""
        try:
            return self._searcher.doc_freq("terms", term) + len(self._postings.get(term, ()))
        except BaseException:
            with _translating_errors():
                raise

    def frequencies(self, terms: Sequence[str], filters: LabelFilters) -> dict[str, int]:
        """How many rows hold each term. Counting exactly keeps scores the same before and after a commit."""
        conditions = self._conditions(filters)
        counts = {}
        with _translating_errors():
            for term in terms:
                if not filters and (rough := self.rough_frequency(term)) > _MAX_EXACT_COUNT:
                    counts[term] = rough
                    continue
                query = _has_term(term)
                if conditions:
                    query = Query.boolean_query([(Occur.Must, query), *conditions])
                committed: int = self._searcher.search(query, 1, count=True).count  # type: ignore[attr-defined]
                counts[term] = committed + len(self._filter_overlay(self._postings.get(term, ()), filters))
        return counts

    def terms_starting(self, prefix: str, filters: LabelFilters, limit: int) -> list[str]:
        """The commonest terms that start with a prefix, among the rows that pass the filters."""
        passing = Query.boolean_query([(Occur.Must, Query.all_query()), *self._conditions(filters)])
        with _translating_errors():
            counts = Counter(dict(self._searcher.terms_with_prefix("terms", prefix, passing, limit)))
        for term, numbers in self._postings.items():
            if term.startswith(prefix):
                counts[term] += len(self._filter_overlay(numbers, filters))
        return [term for term, count in counts.most_common(limit) if count]

    def candidates(
        self,
        weights: Mapping[str, float],
        filters: LabelFilters,
        limit: int,
        *,
        newest_of_equals: bool = False,
        during: Sequence[tuple[float, float]] = (),
    ) -> tuple[list[int], bool]:
        """The numbers of the rows that match best, in no order, and whether there may be more."""
        conditions = [*self._conditions(filters), *_during(during)]
        with _translating_errors():
            any_term = Query.boolean_query([(Occur.Should, self._weighted(*pair)) for pair in weights.items()])
            query = Query.boolean_query([(Occur.Must, any_term), *conditions])
            hits = None
            if not during and self._passes_most(filters):
                hits = self._search_then_filter(any_term, conditions, limit)
            if hits is None:
                hits = self._search(query, limit)
            is_full = len(hits) == limit
            # If the worse half of the hits all have one score, the limit has probably cut through a tie.
            if newest_of_equals and is_full and math.isclose(hits[-1][0], hits[limit // 2 - 1][0], rel_tol=1e-5):
                hits = self._newest_of_equals(query, limit)
            numbers = self._numbers_of(hits)
        scores: defaultdict[int, float] = defaultdict(float)
        for term, weight in weights.items():
            for n in self._postings.get(term, ()):
                scores[n] += weight
        overlay = self._overlay
        fresh = self._filter_overlay(scores, filters)
        best = heapq.nlargest(limit, fresh, key=lambda n: (scores[n], -overlay[n].terms.count(" "), overlay[n].updated))
        return numbers + best, len(hits) == limit or len(fresh) > limit

    def close_if_idle(self) -> None:
        """Call this at each tick. While an index is open, a thread of tantivy's wakes twice a second to look at it.

        The next use opens it again, which takes under a millisecond.
        """
        self._idle_ticks += 1
        if self._idle_ticks > _IDLE_TICKS and not self._overlay:
            self._open = self._read_only_searcher = None

    def _opened(self) -> _OpenIndex:
        self._idle_ticks = 0
        opened = self._open = self._open or _OpenIndex(self._folder)
        return opened

    @property
    def _index(self) -> tantivy.Index:
        return self._opened().index

    @property
    def _searcher(self) -> tantivy.Searcher:
        if self._open or os.access(self._folder, os.W_OK) or not self.exists():
            return self._opened().searcher
        self._idle_ticks = 0
        self._read_only_searcher = self._read_only_searcher or _searcher_by_links(self._folder)
        return self._read_only_searcher

    def _search(self, query: Query, limit: int) -> _Hits:
        return self._searcher.search(query, limit, count=False).hits

    def _numbers_of(self, hits: _Hits) -> list[int]:
        return [int(n or 0) for n in self._searcher.fast_field_values("n", [address for _, address in hits])]

    def _passes_most(self, filters: LabelFilters) -> bool:
        """Estimate whether most committed rows pass the filters."""
        counts = (sum(self._searcher.doc_freq("labels", name) for name in choices) for choices in filters)
        return math.prod(count / self._searcher.num_docs for count in counts) >= 0.65

    def _search_then_filter(self, any_term: Query, conditions: list[tuple[Occur, Query]], limit: int) -> _Hits | None:
        """Search without the conditions, and apply them to the best hits. Returns None if too few of those pass.

        This is faster than one combined query, because tantivy skips low-scoring blocks only if there is no condition.
        """
        wanted = 2 * limit
        hits = self._search(any_term, wanted)
        if not (hits and conditions):
            return hits[:limit]
        among = Query.boolean_query([(Occur.Should, Query.term_query(_SCHEMA, "n", n)) for n in self._numbers_of(hits)])
        query = Query.boolean_query([(Occur.Must, among), *conditions])
        addresses = {(address.segment_ord, address.doc) for _, address in self._search(query, wanted)}
        passing = [hit for hit in hits if (hit[1].segment_ord, hit[1].doc) in addresses]
        return passing[:limit] if len(passing) >= limit or len(hits) < wanted else None

    def _newest_of_equals(self, query: Query, limit: int) -> _Hits:
        """The best hits, with a tie for the last places going to the newest rows.

        Tantivy breaks a tie by a document's place in its files, which changes with every commit and rebuild.
        """
        hits = self._search(query, max(limit, _MAX_TIES))
        cutoff = hits[limit - 1][0]
        better = [hit for hit in hits[:limit] if hit[0] > cutoff * (1 + 1e-5)]
        equals = list(itertools.takewhile(lambda hit: hit[0] >= cutoff * (1 - 1e-5), hits[len(better) :]))
        updated = self._searcher.fast_field_values("updated", [address for _, address in equals])
        newest = heapq.nlargest(limit - len(better), range(len(equals)), key=lambda i: updated[i] or 0)
        return better + [equals[i] for i in newest]

    def _weighted(self, term: str, weight: float) -> Query:
        """A query for a term that tantivy scores by our weight, in place of its own inverse document frequency."""
        total = self._searcher.num_docs
        holders = min(self._searcher.doc_freq("terms", term), total)
        return Query.boost_query(_has_term(term), weight / math.log(1 + (total - holders + 0.5) / (holders + 0.5)))

    def _conditions(self, filters: LabelFilters) -> list[tuple[Occur, Query]]:
        conditions = []
        for choices in filters:
            labels = [(Occur.Should, Query.term_query(_SCHEMA, "labels", name, "basic")) for name in choices]
            conditions.append((Occur.Must, Query.const_score_query(Query.boolean_query(labels), 0.0)))
        if self._outdated:
            conditions.append((Occur.MustNot, _is_number(list(self._outdated))))
        return conditions

    def _filter_overlay(self, numbers: Collection[int], filters: LabelFilters) -> Collection[int]:
        for choices in filters:
            numbers = [n for n in numbers if not self._overlay[n].labels.isdisjoint(choices)]
        return numbers

    def _add(self, document: IndexedRow) -> None:
        self._overlay[document.n] = document
        for term in document.terms.split():
            self._postings[term].add(document.n)
        if document.n <= self._last_n:
            self._outdated.add(document.n)

    def _drop(self, n: int) -> None:
        if document := self._overlay.pop(n, None):
            for term in document.terms.split():
                self._postings[term].discard(n)

    def _adopt_commit(self) -> None:
        self._opened().searcher = self._index.searcher()
        hits = self._searcher.search(_is_number([_POSITION]), 1).hits
        if not hits:
            raise IndexUnusable("its text index has lost its position")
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


def _committed_files(folder: Path) -> list[Path]:
    """The files of the last commit. Others may be half written, by a commit that was killed."""
    if not (folder / "meta.json").exists():
        return []
    names = []
    for segment in msgspec.json.decode((folder / "meta.json").read_bytes())["segments"]:
        stem = segment["segment_id"].replace("-", "")
        names += [stem + suffix for suffix in _SEGMENT_FILES]
        if segment["deletes"]:
            names.append(f"{stem}.{segment['deletes']['opstamp']}.del")
    return [folder / name for name in names]


def _is_intact(path: Path) -> bool:
    """Whether a file matches its checksum. It ends with a JSON footer, the footer's length and a magic number."""
    try:
        with path.open("rb") as file:
            end = file.seek(-8, 2)
            footer_bytes = int.from_bytes(file.read(4), "little")
            remaining = file.seek(end - footer_bytes)
            expected = msgspec.json.decode(file.read(footer_bytes))["crc"]
            file.seek(0)
            crc = 0
            while remaining and (chunk := file.read(min(remaining, 1 << 20))):
                crc = zlib.crc32(chunk, crc)
                remaining -= len(chunk)
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return bool(crc == expected)


def open_for_sessions(folder: Path) -> tuple[sqlite3.Connection, TextIndex]:
    """Open the rows and the text of an index that holds words from sessions."""
    db = connect(folder)
    try:
        text = TextIndex(folder, db)
        # A deleted session's words must not linger in free pages.
        db.execute("PRAGMA secure_delete = ON")
    except BaseException:
        db.close()
        raise
    return db, text
