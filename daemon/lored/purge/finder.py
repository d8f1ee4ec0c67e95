"""Finding all that goes with a memory, a session, a document or a scope when it is purged. It only reads."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from lored.index import claims, derivations
from lored.index.memory_checks import has_outcomes
from lored.index.reaches import parts_of
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.graph.claims import extraction_record
from lored.model.lineage import WrittenIn
from lored.model.memories import Memory
from lored.model.outcomes import OUTCOME, store_for_outcome
from lored.model.scope_directory import ScopeDirectory
from lored.model.stores import DEVICE, OWN_STORES, REPO
from lored.purge.targets import PurgeTargets
from lored.store import layout


class PurgedScope(NamedTuple):
    """A scope as the caller means it: with its branches, and without another project that has the same name."""

    name: str
    directory: ScopeDirectory
    lineages: tuple[WrittenIn, ...]

    def covers(self, written_scope: str) -> bool:
        """An alias that no person has confirmed may lead to another project, and is not followed."""
        scope = self.directory.confirmed.current(written_scope)
        return self.name in (scope, scopes.repository_of(scope))

    def spares(self, written_in: WrittenIn | None) -> bool:
        return self.directory.is_foreign(written_in, self.lineages)

    def spares_reach(self, reach: str) -> bool:
        return self.spares(parts_of(reach).written_in)


class Finder:
    def __init__(self, rows: Rows, doomed: PurgeTargets, stores: Collection[str]) -> None:
        """Nothing outside `stores` is taken."""
        self._rows, self._doomed, self._stores = rows, doomed, stores

    def memories(self, memories: Iterable[Memory]) -> None:
        doomed, own = self._doomed, dict[str, Memory]()
        for memory in memories:
            if memory.store == REPO:
                self._file(memory)
            elif memory.store in self._stores:
                doomed.records[memory.store, memory.record] = None
                doomed.named.append(f"memory {memory.address} in {memory.store}, with every revision")
                own |= {memory.record: memory} if memory.store in OWN_STORES else {}
            self._outcomes(memory)
        digests = (its for its in derivations.written_by_lore(self._rows) if own.keys() & {*its.details.sources})
        self._derived(digests if own else ())
        for source, store, record, entry in derivations.promotions(self._rows) if own else ():
            if source in own and store in self._stores:
                if (store, record) not in doomed.records:
                    doomed.named.append(f"the copy of {own[source].address} in {store}, with its later revisions")
                doomed.records[store, record] = frozenset({entry, *(doomed.records.get((store, record)) or ())})
        published = {(memory.scope, memory.key): memory for memory in own.values() if memory.published}
        for file in derivations.repository_files(self._rows) if published else ():
            original = published.get((file.scope, file.key))
            if original and not self._rows.places.are_namesakes(_written_in(file), original.written_in):
                self._file(file)

    def record(self, record: str) -> None:
        """One that is withheld, and so has no address."""
        for store in self._holding(record):
            self._doomed.named.append(f"record {record} in {store}")

    def scope(self, scope: PurgedScope, stores: Collection[str]) -> list[Path]:
        """Takes what `stores` have in it, and returns its documents."""
        rows = self._rows
        names = list(filter(scope.covers, derivations.scopes(rows)))
        memories = (memory for memory in derivations.memories_in(rows, names) if memory.store in stores)
        self.memories(memory for memory in memories if not scope.spares(_written_in(memory)))
        spared = list(filter(scope.spares_reach, claims.reaches_in(rows.db, names)))
        told = [pair for pair in derivations.claim_records_in(rows, names, spared) if pair[0] in stores]
        self._doomed.records |= dict.fromkeys(told)
        if told:
            self._doomed.named.append(f"{len(told):,} statements of the graph")
        if DEVICE in stores:
            turns = derivations.extracted_turns(rows)
            self._extractions(turn for turn, site in turns if site.scope in names and not scope.spares(site.written_in))
        reaches = [
            reach for reach in rows.reaches() if parts_of(reach).store in stores and not scope.spares_reach(reach)
        ]
        return derivations.documents_in(rows, names, reaches)

    def documents(self, documents: dict[Path, str]) -> None:
        """With the facts that a model has found in them, now or in an earlier version, and corrections of those."""
        for path, store in list(documents.items()):
            copies = path.parent.glob("*.conflict-*") if store != DEVICE else ()
            documents |= {copy: store for copy in copies if layout.original_of(copy.name) == path.name}
        self._doomed.documents |= documents
        self._doomed.named += [
            f"document {path}" + ", which is no longer there" * (not path.exists()) for path in documents
        ]
        if documents:
            self._extractions(derivations.passages_only_in(self._rows, documents))
            for passage in derivations.orphaned_extractions(self._rows):
                self._holding(extraction_record(passage), {DEVICE, *documents.values()})
            corrections = derivations.corrections_of(self._rows, documents)
            self._doomed.records |= {pair: None for pair in corrections if pair[0] in self._stores}

    def sessions(self, files: dict[str, str], sources: set[str]) -> None:
        """Given each file's description, and the sources of their turns."""
        self._doomed.sessions |= files.keys()
        self._doomed.named += files.values()
        self._extractions(
            passage for passage, site in derivations.extracted_turns(self._rows) if site.source in sources
        )

    def drawn_from(self, sessions: Collection[str]) -> None:
        lessons = derivations.written_by_lore(self._rows) if sessions else ()
        self._derived(its for its in lessons if its.provenance and its.provenance.session in sessions)

    def _outcomes(self, memory: Memory) -> None:
        """Those in another store than the memory. One may hold a reason."""
        for store in OWN_STORES if has_outcomes(self._rows, memory.record) else ():
            outcomes = self._rows.history(store, memory.record).of_type(OUTCOME)
            ids = frozenset(its.id for its in outcomes if its.body["store"] == store_for_outcome(memory.store))
            # What builds on an entry goes with it, and that may be a memory of one's own with the same key.
            alone = len(ids) == len(self._rows.history(store, memory.record).content_entries)
            if ids and alone and store in self._stores:
                self._doomed.records.setdefault((store, memory.record), ids)

    def _derived(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            if memory.store in self._stores and (memory.store, memory.record) not in self._doomed.records:
                self._doomed.records[memory.store, memory.record] = None
                self._doomed.named.append(f"{memory.kind} {memory.address}, which was drawn from it")

    def _extractions(self, passages: Iterable[str]) -> None:
        for passage in passages:
            self._holding(extraction_record(passage))

    def _holding(self, record: str, among: Collection[str] | None = None) -> list[str]:
        stores = [
            its
            for its in self._stores
            if (among is None or its in among) and self._rows.history(its, record).content_entries
        ]
        self._doomed.records |= {(store, record): None for store in stores}
        return stores

    def _file(self, memory: Memory) -> None:
        assert memory.provenance
        path = Path(memory.provenance.cwd or "", memory.provenance.file or "")
        if REPO in self._stores and path.is_file() and path not in self._doomed.files:
            self._doomed.files.add(path)
            self._doomed.named.append(f"file {path}")


def _written_in(memory: Memory) -> WrittenIn | None:
    """A repository's own memory file belongs to the clone that it lies in."""
    if memory.store == REPO and memory.provenance:
        return WrittenIn(scopes.repository_of(memory.scope) or memory.scope, folder=memory.provenance.cwd)
    return memory.written_in
