"""Turning what the worker has parsed into the passages that the index holds, each with its source."""

import functools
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


def site_of(path: Path, root: DocumentRoot, line: int) -> Site:
    """Return the source of a document's line. In a store that syncs, the path is relative, to suit every device."""
    if root.store == DEVICE:
        name = str(path)
    else:
        store_folder = root.folder.parent
        name = path.relative_to(store_folder if root.store == PERSONAL else store_folder.parent).as_posix()
    return Site(root.namespace_of(path), root.scope, f"{_screened(name)}:{line}", root.store, root.written_in)


def passage_of(path: Path, root: DocumentRoot, parsed: ParsedPassage, written: datetime) -> Memory:
    """Wrap a passage, or a record's decision, as a memory. All parts of a record date from the day of its decision."""
    site = site_of(path, root, parsed.line)

    def id_for(*identity: str) -> str:
        place = (ascii(path.name), ascii(site.source.rpartition(":")[0]), site.namespace, site.scope)
        return memory_id(root.store, derive_id(PASSAGE, *place, *identity, digits=20))

    standing = replace(parsed.standing, decision=parsed.standing.decision and id_for(parsed.standing.decision))
    day = parsed.decided_on
    id_ = id_for(parsed.hash, parsed.text, str(parsed.repeat), *([str(day)] if day else []))
    memory = wrap_as_memory(
        id=standing.decision if parsed.details and standing.decision else id_,
        store=root.store,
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


@functools.lru_cache(maxsize=16)
def _screened(name: str) -> str:
    return sanitize(one_line(name))
