"""Writing parsed documents to the index, many at a time."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from lored.documents.passages import Source
from lored.documents.requests import ParsedPassage, Reply
from lored.documents.roots import DocumentFile, is_document
from lored.index.documents import Documents
from lored.index.index import Index
from lored.index.rows import Rows

# A batch is full with this many passages. They are then written, even in the middle of a large document.
_MOST_WAITING = 4_000
_MOST_CLAIMS = 4_000


@dataclass
class _Document:
    path: Path
    # None if the document is gone.
    file: DocumentFile | None
    # The passages that are still to be written, and the ids of those that have been.
    waiting: list[ParsedPassage] = field(default_factory=list)
    written_ids: set[str] = field(default_factory=set)
    last_reply: Reply = field(default_factory=Reply)
    number: int | None = None

    @functools.cached_property
    def source(self) -> Source:
        assert self.file
        return Source(self.path, self.file.root)


class Batch:
    """Documents that are written together. If that is cut short, their stamps are missing, so they are read again."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._index_folder = index.folder
        self._documents: list[_Document] = []
        self._waiting_count = 0
        self._claim_count = 0
        self._has_written = False

    @property
    def is_full(self) -> bool:
        return self._has_written or self._claim_count >= _MOST_CLAIMS

    def start_document(self, path: Path, file: DocumentFile | None) -> None:
        self._documents.append(_Document(path, file))

    async def add_part(self, reply: Reply) -> None:
        """Add a part of the document that was started last."""
        document = self._documents[-1]
        document.waiting += reply.passages
        document.last_reply = reply
        self._waiting_count += len(reply.passages)
        self._claim_count += len(reply.claims)
        if self._waiting_count >= _MOST_WAITING:
            self._has_written = True
            await self._index.write_in_bulk(self._index_folder, self._put_passages)
            self._waiting_count = 0

    async def finish(self) -> None:
        # The new passages are findable before the old ones go, so that an edit never hides a paragraph.
        await self._index.write_in_bulk(self._index_folder, self._put_passages)
        await self._index.write_in_bulk(self._index_folder, self._finish_documents)

    def _put_passages(self, rows: Rows) -> Iterator[int]:
        documents = Documents(rows)
        for document in self._documents:
            if document.number is None:
                document.number = documents.begin(document.path)
            if document.file and document.waiting:
                written = _time_of(document.file)
                passages = [document.source.passage_of(parsed, written) for parsed in document.waiting]
                for passage, parsed in zip(passages, document.waiting, strict=True):
                    documents.put_passage(document.number, passage, parsed.terms)
                    document.written_ids.add(passage.id)
                    yield 1
                document.waiting = []

    def _finish_documents(self, rows: Rows) -> Iterator[int]:
        documents = Documents(rows)
        for document in self._documents:
            assert document.number is not None
            path, file, reply = document.path, document.file, document.last_reply
            if reply.denied:
                continue  # The passages stay. `begin` has cleared the stamp, so the next scan tries the file again.
            for n, id_ in documents.passages_of(document.number, but=document.written_ids):
                documents.drop_passage(n, id_)
                yield 1
            changes_before = rows.db.total_changes
            if file is None:
                documents.forget(document.number)
            else:
                claims = [(claim, document.source.site_of(line)) for line, claim in reply.claims]
                skipped = reply.purged or not is_document(path)
                documents.finish(document.number, file.stamp, claims, _time_of(file), reply.fault, skipped=skipped)
            # Triggers change two more rows with each claim.
            yield (rows.db.total_changes - changes_before) // 3


def _time_of(file: DocumentFile) -> datetime:
    return datetime.fromtimestamp(file.mtime_ns // 10**9, UTC)
