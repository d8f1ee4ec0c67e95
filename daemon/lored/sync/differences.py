"""Working out, in the git worker, what a store has that its remote lacks, and the other way round."""

import itertools

from lored.model import segments
from lored.store import layout
from lored.sync.repository import MAIN, TIP, Repository, Tree
from lored.sync.requests import Difference, GitReport
from lored.sync.snapshot import is_ours

_MOST_NAMED = 200


def add_to(report: GitReport, repository: Repository, *, naming: bool = False) -> None:
    """Fill in what is ahead and behind: how much, and with `naming` also which records and paths."""
    refs = repository.refs()
    ours, base, theirs = map(repository.tree, (refs.get(MAIN), repository.sync_base(refs), refs.get(TIP)))
    report.ahead = _difference(repository, ours, base, theirs, naming)
    report.behind = _difference(repository, theirs, base if theirs else {}, ours, naming)


def _difference(repository: Repository, side: Tree, base: Tree, other: Tree, naming: bool) -> Difference:
    segment_paths, paths = [], []
    for path in sorted(side.keys() | base.keys()):
        if side.get(path) == other.get(path) or not is_ours(path, side.get(path) or base[path]):
            continue
        if layout.is_segment(path):
            if path in side:
                segment_paths.append(path)
        elif side.get(path) != base.get(path) and not path.endswith(layout.ERASED):
            paths.append(path)
    blobs = repository.git.blobs(tree[path].id for path in segment_paths for tree in (side, other) if path in tree)
    entries, records = 0, dict[str, str]()
    for path in segment_paths:
        lines = _new_lines(blobs[side[path].id], blobs[other[path].id] if path in other else b"")
        entries += len(lines)
        if naming and len(records) < _MOST_NAMED:
            _name_records(lines, records)
    first_records = dict(itertools.islice(records.items(), _MOST_NAMED))
    return Difference(entries, len(paths), first_records, paths[:_MOST_NAMED] if naming else [])


def _new_lines(segment: bytes, other_copy: bytes) -> list[bytes]:
    """Return the lines that the other copy of a segment lacks, except for entries that it has purged."""
    other_lines = set(other_copy.split(b"\n"))
    lines = [line for line in segment.split(b"\n") if line and line not in other_lines]
    if lines and (purged := segments.stubs_in(other_copy)):
        return [line for line in lines if not any(entry.id in purged for entry in segments.entries_in(line))]
    return lines


def _name_records(lines: list[bytes], names: dict[str, str]) -> None:
    for entry in segments.entries_in(b"\n".join(lines)):
        if "key" in entry.body:
            names[entry.record] = f"{entry.body.get('scope')}::{entry.body['key']}"
        else:
            names.setdefault(entry.record, f"({entry.type})")
