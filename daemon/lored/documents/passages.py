"""Turning what the worker has parsed into the passages that the index holds, each with its source."""

import functools
from datetime import datetime
from pathlib import Path

from lored.documents.requests import ParsedPassage
from lored.documents.roots import DocumentRoot
from lored.model.caller import Provenance
from lored.model.entries import derive_id
from lored.model.graph.claims import Site
from lored.model.memories import Memory, memory_id, one_line
from lored.model.passages import PASSAGE, wrap_as_memory
from lored.model.screen import sanitize
from lored.model.stores import DEVICE, PERSONAL


def site_of(path: Path, root: DocumentRoot, line: int) -> Site:
    """Return the source of a document's line. In a store that syncs, the path is relative, to suit every device."""
    if root.store == DEVICE:
        name = str(path)
    else:
        store_folder = root.folder.parent
        name = path.relative_to(store_folder if root.store == PERSONAL else store_folder.parent).as_posix()
    return Site(root.namespace_of(path), root.scope, f"{_screened(name)}:{line}", root.store, root.written_in)


def passage_of(path: Path, root: DocumentRoot, parsed: ParsedPassage, written: datetime) -> Memory:
    site = site_of(path, root, parsed.line)
    file_name = ascii(site.source.rpartition(":")[0])
    identity = (file_name, site.namespace, site.scope, parsed.hash, parsed.text, str(parsed.repeat))
    return wrap_as_memory(
        id=memory_id(root.store, derive_id(PASSAGE, ascii(path.name), *identity, digits=20)),
        store=root.store,
        namespace=site.namespace,
        scope=site.scope,
        key=parsed.hash,
        title=parsed.title,
        text=parsed.text,
        status=PASSAGE,
        time=written,
        written_in=site.written_in,
        provenance=Provenance(kind="document", file=site.source),
    )


@functools.lru_cache(maxsize=16)
def _screened(name: str) -> str:
    return sanitize(one_line(name))
