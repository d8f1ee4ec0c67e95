"""Everything that one purge removes, and how that is turned into a plan."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from lored.index.rows import Rows
from lored.model.entries import derive_id
from lored.model.stores import DEVICE
from lored.purge.plans import PlannedFile, PurgePlan, StorePart
from lored.store import layout


@dataclass
class PurgeTargets:
    # By store and record, the ids of the entries that go, or None if all do.
    records: dict[tuple[str, str], frozenset[str] | None] = field(default_factory=dict)
    # The names of sessions' files.
    sessions: set[str] = field(default_factory=set)
    # Each document with its store. A path outside the store's folder is in a watched folder, and is never altered.
    documents: dict[Path, str] = field(default_factory=dict)
    # By store, git's ids for what those documents have held.
    versions: dict[str, list[str]] = field(default_factory=dict)
    # A repository's own memory files.
    files: set[Path] = field(default_factory=set)
    # The scope whose project map goes.
    scope: str | None = None
    namesake: int = 0
    # What goes, in words for the user.
    descriptions: list[str] = field(default_factory=list)
    # For each team's copy that is out of reach, a sentence that says so.
    copies_left: list[str] = field(default_factory=list)
    # For each name in the request that leads to nothing, a sentence that says so.
    missing: list[str] = field(default_factory=list)

    @property
    def stores(self) -> list[str]:
        touched = {store for store, _ in self.records} | set(self.documents.values())
        return sorted(touched | ({DEVICE} if self.sessions or self.files else set()))

    @property
    def digest(self) -> str:
        """A digest of the list that the user is shown, and agrees to."""
        return derive_id("purge", ascii(sorted(self.descriptions)))


def plan_for(targets: PurgeTargets, rows: Rows, stores: Path) -> PurgePlan:
    """Blocks: call it in a thread."""
    parts = {store: _part_of(targets, rows, stores / store) for store in targets.stores}
    # A watched folder's file is never deleted.
    files = [
        PlannedFile.at(path, store) for path, store in targets.documents.items() if path.is_relative_to(stores / store)
    ]
    files += [PlannedFile.at(path, None) for path in sorted(targets.files)]
    return PurgePlan(parts, sorted(targets.sessions), list(filter(None, files)), targets.scope, targets.namesake)


def _part_of(targets: PurgeTargets, rows: Rows, folder: Path) -> StorePart:
    store, entries = folder.name, {}
    for (record_store, record), ids in targets.records.items():
        if record_store == store:
            whole = rows.history(store, record).content_entries
            entries[record] = [entry.id for entry in whole if ids is None or entry.id in ids]

    digests, contents = set(), set(targets.versions.get(store, ()))
    for path in (path for path, path_store in targets.documents.items() if path_store == store):
        name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else str(path)
        digests.add(layout.path_digest(name))
        # A document that the daemon may not read is still purged, by its path.
        with contextlib.suppress(PermissionError):
            if path.is_file() and (data := path.read_bytes()).strip():
                contents.add(layout.blob_id(data))
    return StorePart(layout.PurgeNote(tuple(sorted(digests)), tuple(sorted(contents))), entries)
