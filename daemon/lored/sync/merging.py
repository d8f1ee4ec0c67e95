"""Merging the remote's newest commit into a store: journals as a union of entries, documents by a three-way merge."""

import json
import os
import tempfile
from pathlib import Path

from lore_client import files
from lored.model import threeway
from lored.store import layout
from lored.sync import history
from lored.sync.repository import MAIN, TIP, Repository, Tree
from lored.sync.requests import GitReport
from lored.sync.snapshot import Snapshot, is_ours


def merge_tip(repository: Repository) -> GitReport:
    refs = repository.refs()
    head, tip = refs.get(MAIN), refs.get(TIP)
    if tip is None or tip == head:
        return GitReport()
    base = repository.sync_base(refs)
    if base and history.is_brought_back(repository, base, tip):
        layout.add_purge(repository.folder, layout.PurgeNote(again=True))
    return _Merger(repository, Snapshot(repository, head), repository.tree(base), repository.tree(tip)).merge()


class _Merger:
    """Every step is safe to repeat, so after a crash at any point it is enough to merge again."""

    def __init__(self, repository: Repository, ours: Snapshot, base: Tree, theirs: Tree) -> None:
        self._repository = repository
        self._folder = repository.folder
        self._ours = ours
        self._base = {path: file.id for path, file in base.items() if is_ours(path, file)}
        self._theirs = {path: file.id for path, file in theirs.items() if is_ours(path, file)}
        self._report = GitReport()

    def merge(self) -> GitReport:
        base, theirs = self._base, self._theirs
        new_notes = {path: theirs[path] for path in theirs if layout.is_purge(path) and path not in self._ours.stamps}
        note_contents = self._repository.git.blobs(new_notes.values())
        self._drop_purged(layout.combine_purge_notes(note_contents.values()))

        documents, segments = self._changed_by_them()
        wanted_ids = [side.get(path) for path in documents for side in (base, theirs)]
        blobs = self._repository.git.blobs(filter(None, [*wanted_ids, *map(theirs.get, segments)]))
        # Deletions come first, for a file that has become a folder, or has changed only its letter case.
        for path in sorted(documents, key=lambda path: (path in theirs, path)):
            self._merge_document(path, blobs.get(base.get(path, "")), blobs.get(theirs.get(path, "")))
        for path, id_ in new_notes.items():
            files.replace(self._folder / path, note_contents[id_])
        staged = (self._ours.stage_union(path, blobs[theirs[path]]) for path in segments)
        self._report.staged = list(filter(None, staged))
        return self._report

    def _changed_by_them(self) -> tuple[list[str], list[str]]:
        """Return the documents, and the journal's files (segments), whose version on the remote has to be merged."""
        base, theirs = self._base, self._theirs
        ours = {path: file.id for path, file in self._ours.files.items()}
        documents = [
            path
            for path in theirs.keys() | base.keys()
            if not (layout.is_segment(path) or layout.is_purge(path))
            and theirs.get(path) not in (base.get(path), ours.get(path, ""))
        ]
        # If the remote's segment is unchanged since the base, an earlier merge has already taken in its entries.
        segments = [
            path
            for path in filter(layout.is_segment, theirs)
            if path not in ours or theirs[path] not in (ours[path], base.get(path))
        ]
        return documents, segments

    def _drop_purged(self, their_purges: layout.PurgeNote) -> None:
        """Drop each side's copies, edited or not, of the documents that the other side has purged."""
        unpushed_notes = [path for path in layout.purges_in(self._folder) if path not in self._theirs]
        our_purges = layout.combine_purge_notes((self._folder / path).read_bytes() for path in unpushed_notes)
        contents = {*their_purges.contents, *self._ours.purged.contents}
        if not (their_purges.paths or our_purges.paths or contents):
            return
        shared = set(self._base)
        for path in {*self._theirs, *self._base, *self._ours.stamps}:
            digest, file = layout.path_digest(path), self._ours.files.get(path)
            # A document at a purged path that never came from the remote is this device's own, and stays.
            is_at_purged_path = digest in their_purges.paths and layout.original_of(path) in shared
            if is_at_purged_path or (file and file.id in their_purges.contents):
                self._base.pop(path, None)
                if self._ours.stamps.pop(path, None):
                    self._ours.files.pop(path, None)
                    layout.delete_file(self._folder, path)
            if digest in our_purges.paths or self._theirs.get(path) in contents:
                self._theirs.pop(path, None)
                self._base.pop(path, None)

    def _merge_document(self, path: str, base: bytes | None, theirs: bytes | None) -> None:
        target, stamp = self._folder / path, self._ours.stamps.get(path)
        ours = target.read_bytes() if stamp and target.is_file() else None
        if stamp and layout.stamp_at(target) != stamp:
            self._report.again = True
        elif theirs is None:
            # The remote has deleted the document. Ours stays if it has been edited here.
            if ours == base:
                layout.delete_file(self._folder, path)
        elif ours is None:
            self._make_room(path)
            files.replace(target, theirs)
        elif ours != theirs:
            merged = theirs if ours == base else self._three_way(path, base, ours, theirs)
            if layout.stamp_at(target) != stamp:
                self._report.again = True
                return
            if merged is None and path != layout.MANIFEST:
                files.replace(self._folder / layout.conflict_name(path, ours), ours)
            files.replace(target, theirs if merged is None else merged)

    def _three_way(self, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> bytes | None:
        """Merge two versions, or return None if they conflict. Another encoding or line ending is not a change."""
        try:
            saved = [files.decode(data) for data in (ours, base or b"", theirs)]
        except files.NotText:
            return None
        mine, before, other = (version.text.replace("\r\n", "\n") for version in saved)
        if mine in (other, before):
            return theirs
        merge = self._merged_lines if path.startswith("raw/") else _merged_json
        if (merged := merge(mine, before, other)) is None:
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
        blocking = next((parent for parent in on_the_way if parent.is_symlink() or parent.is_file()), target)
        if os.path.lexists(blocking):
            name = blocking.relative_to(self._folder).as_posix()
            blocking.rename(self._folder / layout.conflict_name(name, os.urandom(8)))
            self._report.again = True


def _merged_json(ours: str, base: str, theirs: str) -> str | None:
    """Merge JSON by its structure, since a clean merge by lines could give what is no longer JSON."""
    try:
        merged = threeway.merge_json(json.loads(base or "{}"), json.loads(ours), json.loads(theirs))
    except (ValueError, RecursionError, threeway.MergeConflict):
        return None
    return json.dumps(merged, indent=2, ensure_ascii=False) + "\n"
