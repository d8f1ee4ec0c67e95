"""A store's files as a git tree to commit, without half-written entries or documents that must be held back."""

import contextlib
import json
import os
import re
import time
from collections.abc import Collection
from pathlib import Path

import msgspec

from lore_client import files
from lored.model import limits, segments
from lored.model.stores import is_team
from lored.store import layout
from lored.store.layout import Stamp
from lored.sync import screening
from lored.sync.repository import REGULAR, Repository, Tree
from lored.sync.requests import Staged
from lored.system import disk, native
from lored.system.git import TreeEntry

# Only a file at least this old is cached, since two changes within one tick of the disk's clock give the same stamp.
_SETTLED_NS = 2_000_000_000
# By path: a file's stamp (size and times) when it was read, git's id for it, and any reason to hold it back.
_Verdicts = dict[str, tuple[Stamp, str, str]]
# Two texts count as versions of one document if they have at least this share of their words in common.
_ALIKE = 0.5


class RenamesNote(msgspec.Struct):
    held_back: list[str] = []
    renames: dict[str, str] = {}


class Snapshot:
    """The store's files at one moment. It reads only those that have changed since they were committed as `head`."""

    def __init__(self, repository: Repository, head: str | None) -> None:
        self._repository = repository
        self._is_team = is_team(repository.folder.name)
        self.committed = repository.tree(head)
        self.stamps = layout.list_synced_files(repository.folder)
        self.files: Tree = {}
        # By id, the contents of the files that git may lack.
        self.contents: dict[str, bytes] = {}
        self.held_back: dict[str, str] = {}
        self.purged = layout.purged_documents(repository.folder)
        # The committed segments (files of the journal) that are missing from the disk, or lack entries there.
        self._lost = [path for path in self.committed if layout.is_segment(path) and path not in self.stamps]
        self._read_all()
        # The committed files, other than segments, that are not in the folder and would be committed as deleted.
        self.missing: Tree = {}
        self._find_missing()
        # For each committed document that was renamed while it was held back, its new path.
        self.renames = _find_renames(repository, self.missing, self.held_back.keys() & self.stamps.keys(), self.stamps)
        for old, new in self.renames.items():
            if new in self.held_back:
                del self.missing[old]
                self.held_back[old] = f"it seems to have been renamed to {new}, and stays until that can be committed"
        self._name_committed_spans()

    def laid_over(self, tree: Tree) -> Tree:
        """Return our files, plus the segments, purge notes, held-back files and files not Lore's that `tree` has."""
        unchanged = {
            path: file
            for path, file in tree.items()
            if path in self.held_back or not is_ours(path, file) or layout.is_segment(path) or layout.is_purge(path)
        }
        return unchanged | self.files

    def extend_segments_of(self, theirs: Tree) -> bool:
        """Make each of our segments start with the remote's version, or two devices could keep reordering its lines.

        Returns whether their tree still has the text of something that is purged here.
        """
        pairs = {
            path: (theirs[path].id, file.id)
            for path, file in self.files.items()
            if layout.is_segment(path) and theirs.get(path, file) != file and is_ours(path, theirs[path])
        }
        unread = (id_ for pair in pairs.values() for id_ in pair if id_ not in self.contents)
        blobs = self.contents | self._repository.git.blobs(unread)
        has_purged_text = any(file.id in self.purged.contents for file in theirs.values())
        for path, (their_id, our_id) in pairs.items():
            if not blobs[our_id].startswith(blobs[their_id]):
                has_purged_text |= segments.has_purged_content(blobs[their_id], blobs[our_id])
                data = segments.union(blobs[their_id], blobs[our_id])
                self.files[path] = TreeEntry(REGULAR, layout.blob_id(data))
                self.contents[self.files[path].id] = data
        return has_purged_text

    def stage_lost_entries(self) -> list[Staged]:
        """Mend from git each segment that was deleted or cut short, since only a purge may take an entry away."""
        committed = self._repository.git.blobs(self.committed[path].id for path in self._lost)
        staged = (self.stage_union(path, committed[self.committed[path].id]) for path in self._lost)
        return list(filter(None, staged))

    def has_lost_a_segment(self) -> bool:
        """Whether a committed segment is gone. A segment with no whole entry is ignored, as a merge never writes it."""
        absent = {path: self.committed[path].id for path in self._lost if path not in self.stamps}
        return any(segments.union(data) for _, data in self._repository.contents_of(absent))

    def stage_union(self, path: str, theirs: bytes) -> Staged | None:
        ours, stamp = read_segment(self._repository.folder / path)
        if not segments.has_new_entries(ours, theirs):
            return None
        purges = bool(segments.stubs_in(theirs) - segments.stubs_in(ours))
        return stage(self._repository.folder / path, segments.union(theirs, ours), stamp, purges=purges)

    def _find_missing(self) -> None:
        for path in self.committed.keys() - self.stamps.keys():
            if not is_ours(path, file := self.committed[path]):
                continue
            places = [self._repository.folder / place for place in (Path(path), *Path(path).parents[:-1])]
            if any(place.is_symlink() for place in places):
                self.held_back[path] = "it is now behind a link, which Lore does not follow; move it back"
            elif not layout.is_segment(path) and file.id not in self.purged.contents:
                self.missing[path] = file

    def _name_committed_spans(self) -> None:
        """Change the advice for a private span that git already has, from a person's commit or an earlier release."""
        private = (path for path, why in self.held_back.items() if why == screening.PRIVATE and path in self.committed)
        for path, data in self._repository.contents_of({path: self.committed[path].id for path in private}):
            if screening.hides_text(data):
                self.held_back[path] = screening.PRIVATE_IN_GIT

    def _read_all(self) -> None:
        cache, cached = self._repository.notes / "stamps.json", None
        with contextlib.suppress(OSError, ValueError):
            cached = msgspec.convert(json.loads(cache.read_bytes()), tuple[str, _Verdicts])
        # What one version of the screen held back, the next may let through.
        verdicts = cached[1] if cached and cached[0] == screening.VERSION else {}
        now, settled = time.time_ns(), {}
        for path, stamp in self.stamps.items():
            before, id_, fault = verdicts.get(path, (None, "", ""))
            if before != stamp or not (fault or self.committed.get(path) == (REGULAR, id_)):
                try:
                    id_, fault = self._read(path, stamp)
                except PermissionError as error:
                    # This verdict is not kept, since the system can lift a denial without touching the file.
                    self.held_back[path] = disk.explain(error)
                    continue
            if abs(now - stamp.ctime_ns) > _SETTLED_NS and path not in self._lost:
                settled[path] = (stamp, id_, fault)
            if fault or id_ in self.purged.contents:
                self.held_back[path] = fault or "it is a copy of a document that was purged"
            elif id_:
                self.files[path] = TreeEntry(REGULAR, id_)
        if cached != (screening.VERSION, settled):
            cache.write_text(json.dumps([screening.VERSION, settled]), encoding="ascii")

    def _read(self, path: str, stamp: Stamp) -> tuple[str, str]:
        """Return git's id for a file, and the reason to hold it back. At least one of the two is empty."""
        if not layout.is_portable(path):
            return "", "its name cannot be used on every system; rename it"
        if stamp.size > limits.DOCUMENT_BYTES and not layout.is_segment(path):
            return "", "it is larger than the limit of 20 MB; split it"
        try:
            data = (self._repository.folder / path).read_bytes()
        except FileNotFoundError:
            return "", ""
        if layout.is_segment(path):
            data = self._whole_entries(path, data)
        id_ = layout.blob_id(data)
        if not layout.is_segment(path):
            is_committed = path in self.committed and self.committed[path].id == id_
            if fault := screening.fault_in(path, data, team=self._is_team, is_committed=is_committed):
                return "", fault
        self.contents[id_] = data
        return id_ if data or not layout.is_segment(path) else "", ""

    def _whole_entries(self, path: str, data: bytes) -> bytes:
        if (committed := self.committed.get(path)) is None:
            return segments.union(data)
        if layout.blob_id(data) == committed.id:
            return data
        before = self._repository.git.blobs([committed.id])[committed.id]
        if not data.startswith(before) and segments.has_new_entries(data, before):
            self._lost.append(path)
        return segments.union(before, data)


def is_ours(path: str, file: TreeEntry) -> bool:
    """Whether Lore manages this file of a git tree. Others, such as links or a README, stay in git only."""
    return file.mode in (REGULAR, "100755") and layout.is_synced(path) and layout.is_portable(path)


def read_segment(path: Path) -> tuple[bytes, tuple[int, int] | None]:
    """Return a segment's content and stamp. The stamp is taken first, so that an append meanwhile outdates it."""
    stamp = layout.stamp_at(path)
    return (path.read_bytes(), stamp[:2]) if stamp else (b"", None)


def stage(path: Path, data: bytes, stamp: tuple[int, int] | None, *, purges: bool) -> Staged:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = Staged(path.name, stamp, purges)
    with path.with_name(staged.file).open("wb") as file:
        file.write(data)
        file.flush()
        native.flush(file.fileno())
    return staged


def _find_renames(
    repository: Repository, missing: Tree, held_back: Collection[str], present: Collection[str]
) -> dict[str, str]:
    """Map each missing document that was renamed to a held-back file to its new path, until that is committed.

    Git never sees the file under its new name. Without this, the rename would be committed as a deletion, and the other
    devices would lose the last version that they were allowed to have.
    """
    last = read_renames(repository)
    renames = {old: new for old, new in last.renames.items() if old in missing and new in present}
    unmatched = {path: file.id for path, file in missing.items() if path.startswith("raw/") and path not in renames}
    candidates = sorted(path for path in held_back if path.startswith("raw/") and path not in renames.values())
    if unmatched and candidates:
        renames |= _match_renames(repository, unmatched, candidates, {*last.held_back, *last.renames})
    if (now := RenamesNote(sorted(held_back), renames)) != last:
        # Unlike msgspec, the standard library can encode a file's name that is not UTF-8.
        files.replace(repository.notes / "renames.json", json.dumps(msgspec.structs.asdict(now)).encode())
    return renames


def read_renames(repository: Repository) -> RenamesNote:
    with contextlib.suppress(FileNotFoundError, ValueError):
        return msgspec.convert(json.loads((repository.notes / "renames.json").read_bytes()), RenamesNote)
    return RenamesNote()


def _match_renames(
    repository: Repository, missing: dict[str, str], candidates: list[str], held_back_before: set[str]
) -> dict[str, str]:
    """Pair each candidate with at most one missing document, the likeliest pairs first."""
    old_words = {path: _words_in(data) for path, data in repository.contents_of(missing)}
    pairs = []
    for new in candidates:
        words, has_appeared = set[str](), new not in held_back_before
        with contextlib.suppress(FileNotFoundError, PermissionError), (repository.folder / new).open("rb") as file:
            words = _words_in(file.read(limits.DOCUMENT_BYTES))
        for old, before in old_words.items():
            # A file that has just appeared may have grown by any amount. An older one has to be alike as a whole.
            compared = len(before) if has_appeared else max(len(before), len(words))
            likeness = len(before & words) / max(compared, 1)
            has_same_suffix = os.path.splitext(old)[1] == os.path.splitext(new)[1]
            # If one held-back file has gone as another has come, they match even if git's old version is unlike it.
            if has_appeared and old in held_back_before and (words or has_same_suffix):
                likeness += _ALIKE
            if likeness >= _ALIKE:
                pairs.append((likeness, old, new))
    matches: dict[str, str] = {}
    for _, old, new in sorted(pairs, reverse=True):
        if old not in matches and new not in matches.values():
            matches[old] = new
    return matches


def _words_in(data: bytes) -> set[str]:
    text = screening.text_of(data)
    return set() if "\0" in text else set(re.findall(r"\w+", text))
