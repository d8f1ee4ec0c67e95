"""Telling files that a store has lost from documents that a person has deleted, and bringing the lost ones back.

A loss can be slow enough to span several commits. So deletions that follow each other closely are judged as one series.
"""

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from lore_client import files
from lored.store import layout
from lored.sync.repository import Repository, Tree
from lored.sync.snapshot import Snapshot, is_ours

# It counts as a loss if over half of a store's documents go, and at least this many. If all go at once, two are enough.
_MANY = 5
# A series ends once no file has gone for this long.
_SERIES_SECONDS = 60.0
_SERIES_FILE = "deletions.json"
_RESTORING_MARK = "restoring"


class _Series(Struct):
    # The files that the series' earlier commits have deleted.
    deleted: Tree = {}
    # Once the series has been found to be a loss, whatever else goes is part of that loss.
    is_loss: bool = False


def restore_if_lost(repository: Repository, ours: Snapshot, missing: Tree, unexplained: Tree) -> int:
    """Restore `missing` files if they seem lost, and return how many. `unexplained` omits the remote's deletions."""
    series = _current_series(repository)
    earlier = {
        path: file for path, file in series.deleted.items() if path not in ours.stamps and path not in ours.committed
    }
    vanished, new_paths = _without_renamed(unexplained, ours)
    # A file of the same name in a new place has been moved, though it may have been edited too.
    gone, _ = _unpaired(vanished, new_paths, lambda path: PurePosixPath(path).name)
    # Resolving a conflict deletes the conflicting copy, so a missing copy is no sign of a loss.
    originals = {path: file for path, file in gone.items() if layout.original_of(path) == path}

    total = _count_documents({path: file for path, file in ours.committed.items() if is_ours(path, file)})
    least = 2 if _count_documents(vanished) == total else _MANY
    if (
        _has_lost_more_than_documents(ours, unexplained)
        or (repository.notes / _RESTORING_MARK).exists()
        or _is_most(_count_documents(gone), total, least)
        or _is_most(_count_documents(earlier | gone), total + _count_documents(earlier), _MANY)
        or (series.is_loss and originals)
    ):
        lost, _ = _without_renamed(missing, ours)
        restored = _restore(repository, earlier | lost)
        files.replace(repository.notes / _SERIES_FILE, msgspec.json.encode(_Series(is_loss=True)))
        return restored
    if originals:
        files.replace(repository.notes / _SERIES_FILE, msgspec.json.encode(_Series(earlier | originals)))
    return 0


def end_series(repository: Repository) -> None:
    """Accept the deletions so far, so that a later loss does not undo them."""
    (repository.notes / _SERIES_FILE).unlink(missing_ok=True)


def _current_series(repository: Repository) -> _Series:
    note = repository.notes / _SERIES_FILE
    with contextlib.suppress(FileNotFoundError, ValueError):
        if abs(time.time() - note.stat().st_mtime) < _SERIES_SECONDS:
            return msgspec.json.decode(note.read_bytes(), type=_Series)
    return _Series()


def _has_lost_more_than_documents(ours: Snapshot, unexplained: Tree) -> bool:
    """Whether a segment, the manifest or a purge's note is gone, which nobody deletes on purpose."""
    return ours.has_lost_a_segment() or any(path == layout.MANIFEST or layout.is_purge(path) for path in unexplained)


def _count_documents(tree: Tree) -> int:
    return sum(path.startswith("raw/") for path in tree)


def _is_most(count: int, total: int, least: int) -> bool:
    return count >= least and count > total / 2


def _restore(repository: Repository, lost: Tree) -> int:
    """Write the files back as they were last committed, and return how many there were."""
    wanted = {path: file.id for path, file in lost.items() if _has_room(repository.folder, path)}
    # The mark stays if restoring is cut short, so that the few files still missing do not pass for deleted ones.
    files.replace(repository.notes / _RESTORING_MARK, b"")
    for path, data in repository.contents_of(wanted):
        files.replace(repository.folder / path, data)
    (repository.notes / _RESTORING_MARK).unlink()
    return len(wanted)


def _without_renamed(missing: Tree, ours: Snapshot) -> tuple[Tree, list[str]]:
    """Set aside the files that were only renamed. Returns the other missing files, and the other new paths."""
    others = {path: file for path, file in missing.items() if path not in ours.renames}
    new_paths = sorted(ours.stamps.keys() - ours.committed.keys() - set(ours.renames.values()))
    ids = {path: file.id for path, file in (others | ours.files).items()}
    return _unpaired(others, new_paths, ids.get)


def _unpaired(missing: Tree, new_paths: list[str], trait: Callable[[str], str | None]) -> tuple[Tree, list[str]]:
    """Pair each missing document with a new path for which `trait` gives the same value. Returns the unpaired."""
    candidates = defaultdict(list)
    for path in new_paths:
        candidates[trait(path)].append(path)
    left = {}
    for path, file in sorted(missing.items()):
        if path.startswith("raw/") and candidates[trait(path)]:
            candidates[trait(path)].pop()
        else:
            left[path] = file
    return left, [path for paths in candidates.values() for path in paths]


def _has_room(folder: Path, path: str) -> bool:
    """Whether a file can be restored without overwriting what has taken its place, or that of one of its folders."""
    target = folder / path
    return not os.path.lexists(target) and not any(parent.is_file() for parent in target.parents)
