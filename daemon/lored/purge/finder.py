"""Finding all that goes with a memory, a session, a document or a scope when it is purged. It only reads."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lored.index import claims, inventory
from lored.index.memory_checks import has_outcomes
from lored.index.reaches import parts_of
from lored.index.rows import Rows
from lored.model import scopes
from lored.model.entries import UNDO
from lored.model.graph.claims import Site, extraction_record
from lored.model.lineage import WrittenIn
from lored.model.memories import Memory
from lored.model.outcomes import OUTCOME, store_for_outcome
from lored.model.scope_directory import ScopeDirectory
from lored.model.stores import DEVICE, OWN_STORES, REPO
from lored.purge import queries
from lored.purge.targets import PurgeTargets
from lored.store import layout


class PurgedScope(NamedTuple):
    """A scope as the caller means it: with its branches, and without another project that has the same name."""

    name: str
    directory: ScopeDirectory
    lineages: tuple[WrittenIn, ...]

    def covers(self, written_scope: str) -> bool:
        # An alias that no person has confirmed may lead to another project, so it is not followed.
        scope = self.directory.confirmed.current(written_scope)
        return self.name in (scope, scopes.repository_of(scope))

    def spares(self, written_in: WrittenIn | None) -> bool:
        return self.directory.is_foreign(written_in, self.lineages)

    def spares_reach(self, reach: str) -> bool:
        return self.spares(parts_of(reach).written_in)


@dataclass
class Finder:
    """Adds to `targets`, taking nothing from outside `stores`."""

    rows: Rows
    targets: PurgeTargets
    stores: Collection[str]

    def add_memories(self, memories: Iterable[Memory]) -> None:
        """Add memories with their outcomes. For the user's own memories, also add the digests and copies of them."""
        own: dict[str, Memory] = {}
        for memory in memories:
            if memory.store == REPO:
                self._add_file(memory)
            elif memory.store in self.stores:
                self.targets.records[memory.store, memory.record] = None
                self.targets.descriptions.append(f"memory {memory.address} in {memory.store}, with every revision")
                if memory.store in OWN_STORES:
                    own[memory.record] = memory
            self._add_outcomes(memory)
        if own:
            self._add_derived(lambda digest: not own.keys().isdisjoint(digest.details.sources))
            self._add_copies(own)
            self._note_unjoined_copies(own.values())

    def add_withheld(self, records: Iterable[str]) -> None:
        """Add records that the screen withholds, which have no address but their id."""
        for record in records:
            for store in self._add_record(record):
                self.targets.descriptions.append(f"record {record} in {store}")

    def add_scope(self, scope: PurgedScope, stores: Collection[str]) -> list[Path]:
        """Add the memories, statements and extractions that these stores have in a scope. Returns its documents."""
        rows = self.rows
        names = list(filter(scope.covers, inventory.scopes(rows)))
        memories = (memory for memory in queries.memories_in(rows, names) if memory.store in stores)
        self.add_memories(memory for memory in memories if not scope.spares(_written_in(memory)))
        spared = list(filter(scope.spares_reach, claims.reaches_in(rows.db, names)))
        statements = [pair for pair in inventory.claim_records_in(rows, names, spared) if pair[0] in stores]
        if statements:
            self.targets.records |= dict.fromkeys(statements)
            self.targets.descriptions.append(f"{len(statements):,} statements of the graph")
        if DEVICE in stores:
            self._add_extracted_turns(lambda site: site.scope in names and not scope.spares(site.written_in))
        reaches = [reach for reach in rows.reaches() if parts_of(reach).store in stores]
        return queries.documents_in(rows, names, [reach for reach in reaches if not scope.spares_reach(reach)])

    def add_documents(self, documents: dict[Path, str]) -> None:
        """Add documents, their conflicting copies, the facts extracted from any version, and corrections of those."""
        if not documents:
            return
        for path, store in list(documents.items()):
            copies = path.parent.glob("*.conflict-*") if store != DEVICE else ()
            documents |= {copy: store for copy in copies if layout.original_of(copy.name) == path.name}
        self.targets.documents |= documents
        for path in documents:
            remark = "" if path.exists() else ", which is no longer there"
            self.targets.descriptions.append(f"document {path}{remark}")
        for passage in queries.passages_only_in(self.rows, documents):
            self._add_record(extraction_record(passage))
        for passage in queries.orphaned_extractions(self.rows):
            self._add_record(extraction_record(passage), among={DEVICE, *documents.values()})
        corrections = queries.corrections_of(self.rows, documents)
        self.targets.records |= {(store, record): None for store, record in corrections if store in self.stores}

    def add_sessions(self, descriptions: dict[str, str], sessions_by_source: dict[str, str]) -> None:
        """Add sessions' files, given with their descriptions, and the facts and lessons drawn from their turns."""
        self.targets.sessions |= descriptions.keys()
        self.targets.descriptions += descriptions.values()
        self._add_extracted_turns(lambda site: site.source in sessions_by_source)
        if sessions := set(sessions_by_source.values()):
            self._add_derived(lambda lesson: lesson.provenance is not None and lesson.provenance.session in sessions)

    def _add_copies(self, own: dict[str, Memory]) -> None:
        """Add the copies of these memories, given by record, in team stores and in repositories' files."""
        records = self.targets.records
        for source, store, record, entry in queries.promotions(self.rows):
            if source in own and store not in self.stores:
                self.targets.copies_left.append(
                    f"The copy of {own[source].address} in {store} stays, since this purge cannot write to that store."
                )
            elif source in own:
                if (store, record) not in records:
                    address = own[source].address
                    self.targets.descriptions.append(f"the copy of {address} in {store}, with its later revisions")
                records[store, record] = frozenset({entry, *(records.get((store, record)) or ())})
        published = {(memory.scope, memory.key): memory for memory in own.values() if memory.published}
        for file in inventory.repository_files(self.rows) if published else ():
            original = published.get((file.scope, file.key))
            if original and not self.rows.places.are_namesakes(_written_in(file), original.written_in):
                self._add_file(file)

    def _note_unjoined_copies(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            entries = self.rows.entries(memory.store, memory.record)
            marks = [entry.body["handed_over"] for entry in entries if "handed_over" in entry.body]
            if not all(map(self.rows.locate_entry, marks)):
                self.targets.copies_left.append(
                    f"You promoted {memory.address} to a team store that this device has not joined, so the team's "
                    "copy stays. Purge that on a device that has joined."
                )

    def _add_outcomes(self, memory: Memory) -> None:
        """Add a memory's outcomes that are in another store than the memory, since an outcome may hold a reason."""
        for store in OWN_STORES if has_outcomes(self.rows, memory.record) else ():
            history = self.rows.history(store, memory.record)
            # Undone outcomes are included. Their undo entries descend from them, and so are purged with them.
            entries = [entry for entry in history.content_entries if entry.type != UNDO]
            outcomes = [entry for entry in entries if entry.type == OUTCOME]
            ids = frozenset(entry.id for entry in outcomes if entry.body["store"] == store_for_outcome(memory.store))
            # Skip a record that has other entries too. They may be the user's own memory with the same key, and
            # purging the outcomes would also purge the entries that descend from them.
            if ids and len(ids) == len(entries) and store in self.stores:
                self.targets.records.setdefault((store, memory.record), ids)

    def _add_derived(self, is_wanted: Callable[[Memory], bool]) -> None:
        for memory in filter(is_wanted, queries.written_by_lore(self.rows)):
            if memory.store in self.stores and (memory.store, memory.record) not in self.targets.records:
                self.targets.records[memory.store, memory.record] = None
                self.targets.descriptions.append(f"{memory.kind} {memory.address}, which was drawn from it")

    def _add_extracted_turns(self, is_wanted: Callable[[Site], bool]) -> None:
        for passage, site in queries.extracted_turns(self.rows):
            if is_wanted(site):
                self._add_record(extraction_record(passage))

    def _add_record(self, record: str, among: Collection[str] | None = None) -> list[str]:
        """Add a record in each store that has it, and return those stores."""
        candidates = [store for store in self.stores if among is None or store in among]
        stores = [store for store in candidates if self.rows.history(store, record).content_entries]
        self.targets.records |= {(store, record): None for store in stores}
        return stores

    def _add_file(self, memory: Memory) -> None:
        assert memory.provenance
        path = Path(memory.provenance.cwd or "", memory.provenance.file or "")
        if REPO in self.stores and path.is_file() and path not in self.targets.files:
            self.targets.files.add(path)
            self.targets.descriptions.append(f"file {path}")


def _written_in(memory: Memory) -> WrittenIn | None:
    # A repository's own memory file belongs to the clone that it lies in.
    if memory.store == REPO and memory.provenance:
        return WrittenIn(scopes.repository_of(memory.scope) or memory.scope, folder=memory.provenance.cwd)
    return memory.written_in
