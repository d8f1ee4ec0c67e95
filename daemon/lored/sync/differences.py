"""What a store has that its remote lacks, and the other way round."""

import itertools

from lored.model import segments
from lored.store import layout
from lored.sync.repository import Repository, Tree
from lored.sync.requests import Difference
from lored.sync.snapshot import is_ours

_MOST_NAMED = 200


def difference(repository: Repository, side: Tree, base: Tree, other: Tree, *, naming: bool) -> Difference:
    changed = [path for path in sorted(side.keys() | base.keys()) if side.get(path) != other.get(path)]
    changed = [path for path in changed if is_ours(path, side.get(path) or base[path])]
    grown = [path for path in changed if layout.is_segment(path) and path in side]
    paths = [
        path
        for path in changed
        if not (layout.is_segment(path) or path.endswith(layout.ERASED)) and side.get(path) != base.get(path)
    ]
    blobs = repository.git.blobs(tree[path].id for path in grown for tree in (side, other) if path in tree)
    entries, records = 0, dict[str, str]()
    for path in grown:
        known = set(blobs[other[path].id].split(b"\n")) if path in other else {b""}
        new = [line for line in blobs[side[path].id].split(b"\n") if line and line not in known]
        if new and (purged := segments.stubs_in(blobs[other[path].id]) if path in other else None):
            new = [line for line in new if not any(its.id in purged for its in segments.entries_in(line))]
        entries += len(new)
        for entry in segments.entries_in(b"\n".join(new)) if naming and len(records) < _MOST_NAMED else ():
            address = f"{entry.body.get('scope')}::{entry.body['key']}" if "key" in entry.body else None
            records[entry.record] = address or records.get(entry.record) or f"({entry.type})"
    named = dict(itertools.islice(records.items(), _MOST_NAMED))
    return Difference(entries, len(paths), named, paths[: _MOST_NAMED * naming])
