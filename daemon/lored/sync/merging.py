"""Bringing the remote's tip into a store's files. Journals merge as sets, and documents three ways."""

import json
import os
import tempfile
from pathlib import Path

from lore_client import files
from lored.model import threeway
from lored.store import layout
from lored.sync.repository import Repository, Tree
from lored.sync.requests import GitReport
from lored.sync.snapshot import Snapshot, is_ours


class Merger:
    """Every step may be done twice, so a crash at any point is mended by merging again."""

    def __init__(self, repository: Repository, ours: Snapshot, base: Tree, theirs: Tree) -> None:
        self._repository, self._folder, self._ours = repository, repository.folder, ours
        self._base, self._theirs = (
            {path: file.id for path, file in tree.items() if is_ours(path, file)} for tree in (base, theirs)
        )
        self._outcome = GitReport()

    def merge(self) -> GitReport:
        notes = {
            path: id_ for path, id_ in self._theirs.items() if layout.is_purge(path) and path not in self._ours.stamps
        }
        learned = self._repository.git.blobs(notes.values())
        self._drop_purged(layout.combine_purge_notes(learned.values()))

        ours = {path: file.id for path, file in self._ours.files.items()}
        differing = {path: id_ for path, id_ in self._theirs.items() if ours.get(path) != id_}
        documents = [
            path
            for path in self._theirs.keys() | self._base.keys()
            if not (layout.is_segment(path) or layout.is_purge(path))
            and self._theirs.get(path) not in (self._base.get(path), ours.get(path, ""))
        ]
        # One that is as it was at the base has been taken in before.
        segments = [
            p for p in differing if layout.is_segment(p) and (p not in ours or differing[p] != self._base.get(p))
        ]
        wanted = [side.get(path) for path in documents for side in (self._base, self._theirs)]
        blobs = self._repository.git.blobs(filter(None, [*wanted, *map(differing.get, segments)]))
        # Deletions first, for a file that has become a folder, or has changed only its letter case.
        for path in sorted(documents, key=lambda path: (path in self._theirs, path)):
            self._merge_document(path, blobs.get(self._base.get(path, "")), blobs.get(self._theirs.get(path, "")))
        for path, id_ in notes.items():
            files.replace(self._folder / path, learned[id_])
        staged = (self._ours.stage_union(path, blobs[differing[path]]) for path in segments)
        self._outcome.staged = list(filter(None, staged))
        return self._outcome

    def _drop_purged(self, learned: layout.PurgeNote) -> None:
        """A side that has not heard of a purge has only an old copy at that path. Edits of it go too."""
        unheard = [path for path in layout.purges_in(self._folder) if path not in self._theirs]
        told = layout.combine_purge_notes((self._folder / path).read_bytes() for path in unheard)
        contents = {*learned.contents, *self._ours.purged.contents}
        shared = set(self._base)
        for path in {*self._theirs, *self._base, *self._ours.stamps} if learned.paths or contents or told.paths else ():
            digest, file = layout.path_digest(path), self._ours.files.get(path)
            # A document that has the same path, and never came from the remote, is this device's own.
            if (digest in learned.paths and layout.original_of(path) in shared) or (
                file and file.id in learned.contents
            ):
                self._base.pop(path, None)
                if self._ours.stamps.pop(path, None):
                    self._ours.files.pop(path, None)
                    layout.delete_file(self._folder, path)
            if digest in told.paths or self._theirs.get(path) in contents:
                self._theirs.pop(path, None)
                self._base.pop(path, None)

    def _merge_document(self, path: str, base: bytes | None, theirs: bytes | None) -> None:
        target, stamp = self._folder / path, self._ours.stamps.get(path)
        ours = target.read_bytes() if stamp and target.is_file() else None
        if stamp and layout.stamp_at(target) != stamp:
            self._outcome.again = True
        elif theirs is None:
            # An edit outweighs a deletion.
            if ours == base:
                layout.delete_file(self._folder, path)
        elif ours is None:
            self._make_room(path)
            files.replace(target, theirs)
        elif ours != theirs:
            merged = theirs if ours == base else self._three_way(path, base, ours, theirs)
            if layout.stamp_at(target) != stamp:
                self._outcome.again = True
                return
            if merged is None and path != layout.MANIFEST:
                files.replace(self._folder / layout.conflict_name(path, ours), ours)
            files.replace(target, theirs if merged is None else merged)

    def _three_way(self, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes | None:
        """None where both have changed the same lines. An editor's encoding and line endings are no change."""
        try:
            saved = [files.decode(data) for data in (ours, base or b"", theirs)]
        except files.NotText:
            return None
        mine, before, other = (its.text.replace("\r\n", "\n") for its in saved)
        if mine in (other, before):
            return theirs
        merged = (
            self._merged_lines(mine, before, other) if path.startswith("raw/") else _merged_json(mine, before, other)
        )
        if merged is None:
            return None
        return saved[0].encode(merged.replace("\n", "\r\n") if "\r\n" in saved[0].text else merged)

    def _merged_lines(self, *texts: str) -> str | None:
        with tempfile.TemporaryDirectory(dir=self._repository.notes, prefix="trial") as folder:
            paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
            for path, text in zip(paths, texts, strict=True):
                path.write_bytes(text.encode())
            conflicts, merged, _ = self._repository.git.attempt("merge-file", "-p", *map(str, paths))
        return None if conflicts else merged.decode()

    def _make_room(self, path: str) -> None:
        """Move aside what is in the way: a file where a folder must be, a link, or a name in another letter case."""
        target = self._folder / path
        on_the_way = [parent for parent in reversed(target.parents) if self._folder in parent.parents]
        blocking = next((its for its in on_the_way if its.is_symlink() or its.is_file()), target)
        if os.path.lexists(blocking):
            name = blocking.relative_to(self._folder).as_posix()
            blocking.rename(self._folder / layout.conflict_name(name, os.urandom(8)))
            self._outcome.again = True


def _merged_json(ours: str, base: str, theirs: str) -> str | None:
    """Line by line, two additions could merge cleanly into what is no longer JSON."""
    try:
        merged = threeway.merge_json(json.loads(base or "{}"), json.loads(ours), json.loads(theirs))
    except (ValueError, RecursionError, threeway.MergeConflict):
        return None
    return json.dumps(merged, indent=2, ensure_ascii=False) + "\n"
