"""Turning what the worker has parsed into the passages that the index holds, each with its source."""

from datetime import UTC, datetime, time
from pathlib import Path

from msgspec.structs import replace

from lored.documents.requests import ParsedPassage
from lored.documents.roots import DocumentRoot
from lored.model.caller import Provenance
from lored.model.details import DECISION, NO_DETAILS
from lored.model.entries import derive_id
from lored.model.graph.claims import Site
from lored.model.memories import Memory, memory_id, one_line
from lored.model.passages import PASSAGE, wrap_as_memory
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, PERSONAL

# The time of day at which a date is the same in nearly every zone.
_NOON = time(12, tzinfo=UTC)


class Source:
    """A document as the source of its passages and claims."""

    def __init__(self, path: Path, root: DocumentRoot) -> None:
        self._root = root
        self._namespace = root.namespace_of(path)
        # In a store that syncs, the path is relative, to suit every device.
        if root.store == DEVICE:
            name = str(path)
        else:
            store_folder = root.folder.parent
            name = path.relative_to(store_folder if root.store == PERSONAL else store_folder.parent).as_posix()
        self._name = sanitize(one_line(name))
        self._place = (ascii(path.name), ascii(self._name), self._namespace, root.scope)

    def site_of(self, line: int) -> Site:
        root = self._root
        return Site(self._namespace, root.scope, f"{self._name}:{line}", root.store, root.written_in)

    def passage_of(self, parsed: ParsedPassage, written: datetime) -> Memory:
        """Wrap a passage, or a record's decision, as a memory. All parts of a record date from its decision's day."""
        site = self.site_of(parsed.line)
        standing = parsed.standing
        if standing.decision:
            standing = replace(standing, decision=self._id_for(standing.decision))
        day = parsed.decided_on
        id_ = self._id_for(parsed.hash, parsed.text, str(parsed.repeat), *([str(day)] if day else []))
        memory = wrap_as_memory(
            id=standing.decision if parsed.details and standing.decision else id_,
            store=site.store,
            namespace=site.namespace,
            scope=site.scope,
            key=parsed.hash,
            kind=DECISION if parsed.details else PASSAGE,
            title=parsed.title,
            text=parsed.text,
            status=PASSAGE,
            time=datetime.combine(day, _NOON) if day else written,
            written_in=site.written_in,
            provenance=Provenance(kind="document", file=site.source),
        )
        return replace(memory, standing=standing, details=parsed.details or NO_DETAILS)

    def _id_for(self, *identity: str) -> str:
        return memory_id(self._root.store, derive_id(PASSAGE, *self._place, *identity, digits=20))
