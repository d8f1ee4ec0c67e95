"""The worker that does a store's git work.

A device never makes a merge commit. It takes the remote's tip into its files, and commits those on that tip. So after a
purge, when the remote's history has been replaced, no old commit is ever pushed back.
"""

import contextlib
import functools
import time
from collections.abc import Collection
from pathlib import Path

from lore_client import files
from lored.model import segments
from lored.model.decoding import replace_surrogates
from lored.model.errors import Conflict, LoreError, Unauthorised, Unavailable, Unreachable
from lored.model.screen import sanitize
from lored.model.secrets import mask
from lored.model.stores import is_team
from lored.store import layout
from lored.sync import losses, screening
from lored.sync.differences import difference
from lored.sync.erasure import Erasure
from lored.sync.merging import Merger
from lored.sync.remote import Connection, Overtaken, Refused
from lored.sync.renames import known_renames
from lored.sync.repository import BASE, MAIN, REGULAR, TIP, Repository, Tree
from lored.sync.requests import Commit, Compare, Fetch, GitReport, Merge, Publish, Request, Scrub, Trace
from lored.sync.snapshot import Snapshot, is_ours, read_segment, stage
from lored.system import disk
from lored.system.git import GitFailed, TreeEntry

_UPDATE = "Update the store"
_PURGE = "Purge"
_EMPTY = layout.blob_id(b"")
# In place of the names of the remote's other refs, until they have been listed.
_UNLISTED = "*"
# Files that are being deleted one after another are judged together, once none has gone for this long.
_DELETING_SECONDS = 1.0


class GitWorker:
    def __init__(self, store_folder: str) -> None:
        self._folder = folder = Path(store_folder)
        self._erasure = Erasure(folder)
        # The branches and tags that the remote had when its history was replaced.
        self._left_over = folder / ".git/lore/left-over"

    @functools.cached_property
    def _repository(self) -> Repository:
        return Repository(self._folder)

    def answer(self, task: Request) -> GitReport:
        try:
            report = self._do(task)
        except (LoreError, GitFailed, OSError) as error:
            kind = type(error) if isinstance(error, Conflict | Unauthorised | Unreachable) else Unavailable
            raise kind(sanitize(disk.explain(error))[:1_000]) from None
        # A file's name may be what holds the secret.
        if report.held_back:
            report.held_back = {sanitize(path): _screened(why) for path, why in report.held_back.items()}
        return report

    def _do(self, request: Request) -> GitReport:
        for leftover in self._folder.glob("journal/.staged-*"):
            leftover.unlink()
        if isinstance(request, Scrub):
            return self._scrub(request)
        try:
            return self._use_git(request)
        except GitFailed:
            if not self._repository.is_damaged():
                raise
            aside = self._repository.set_aside()
            raise Unavailable(f"its git repository was damaged, and is made anew. The old one is in {aside}.") from None

    def _use_git(self, request: Commit | Fetch | Compare | Merge | Publish | Trace) -> GitReport:
        locks = self._repository.prepare()
        if isinstance(request, Fetch):
            report = self._fetch(request)
        elif isinstance(request, Publish):
            report = self._publish(request)
        elif isinstance(request, Trace):
            report = self._trace(request.paths)
        elif isinstance(request, Commit):
            report = self._commit(request)
        else:
            report = self._merge() if isinstance(request, Merge) else self._compare(GitReport(), naming=True)
        report.removed_locks = locks
        return report

    def _scrub(self, request: Scrub) -> GitReport:
        if (self._folder / ".git/lore").is_dir():
            self._erasure.note_tainted()
            if not request.stubs:
                # Or the next commit would take them for lost, and bring them back.
                self._repository.prepare()
                head = self._repository.refs().get(MAIN)
                self._repository.move({MAIN: self._repository.erased(head, layout.PurgeNote())})
        staged = []
        for path in self._folder.glob("journal/*.jsonl"):
            data, stamp = read_segment(path)
            if (scrubbed := segments.erase_purged(data, request.purged, stubs=request.stubs)) != data:
                staged.append(stage(path, scrubbed, stamp, purges=True))
        return GitReport(staged)

    def _trace(self, named: list[str]) -> GitReport:
        renames = known_renames(self._repository)

        def is_named(path: str) -> bool:
            names = (layout.original_of(path), renames.get(path, ""))
            return any(f"{name}/".startswith(f"{wanted}/") for name in names for wanted in named)

        tree = self._repository.tree(head := self._repository.refs().get(MAIN))
        contents = {file.id for path, file in tree.items() if is_named(path)} - {_EMPTY}
        going = {path for path, file in tree.items() if is_named(path) or file.id in contents}
        lineage = self._repository.lineage(head, lambda path, _: path in going or is_named(path)) if head else {}
        # An earlier name or text that another document has now is that one's.
        staying = {path: file.id for path, file in tree.items() if path not in going}
        versions = sorted({id_ for ids in lineage.values() for id_ in ids} - {_EMPTY, *staying.values()})
        names = [path for path in lineage if path not in staying and layout.is_portable(path)]
        return GitReport(names=names, versions=versions)

    def _snapshot(self, head: str | None) -> Snapshot:
        return Snapshot(self._repository, head, team=is_team(self._folder.name))

    def _commit(self, request: Commit) -> GitReport:
        repository = self._repository
        refs = repository.refs()
        ours = self._snapshot(head := refs.get(MAIN))
        if mended := self._mend(ours, refs, set(request.deleted)):
            return mended
        if self._erasure.is_due_here:
            purged = self._erasure.documents_still_here()
            tree = ours.over(_without(repository.tree(head), purged))
            commit = repository.commit(repository.erased(head, purged), tree, ours.contents, _PURGE)
            # The base keeps the documents that the next merge starts from.
            base = repository.commit(None, _without(repository.tree(refs.get(BASE)), purged), {}, _PURGE)
            repository.move({MAIN: commit, TIP: None, BASE: base})
            self._prune()
        elif (commit := repository.commit(head, ours.over(repository.tree(head)), ours.contents, _UPDATE)) != head:
            repository.move({MAIN: commit})
            repository.tidy()
        report = GitReport(fingerprint=layout.fingerprint(ours.stamps), held_back=ours.held_back)
        return self._compare(report, naming=False) if request.counting else report

    def _mend(self, ours: Snapshot, refs: dict[str, str], deleted: Collection[str]) -> GitReport | None:
        """Bring back what the folder has lost. None if its files can be committed as they are."""
        if deleted or self._erasure.is_due_here:
            # A person is deleting on purpose, or a purge may have taken what the series would bring back.
            losses.end_series(self._repository)
        missing = self._missing(ours, deleted)
        restored = 0
        if missing:
            time.sleep(_DELETING_SECONDS)
            now = layout.list_synced_files(self._folder).keys()
            if ours.stamps.keys() - now or missing.keys() & now:
                return GitReport(again=True)
            restored = losses.restore_if_lost(self._repository, ours, missing, self._kept_by_remote(missing, refs))
        staged = ours.restored()
        return GitReport(staged, again=True, restored=restored) if staged or restored else None

    def _missing(self, ours: Snapshot, deleted: Collection[str] = ()) -> Tree:
        """The committed files that are gone, though they were neither purged nor deleted by a command."""
        missing = {path: file for path, file in ours.missing.items() if path not in deleted}
        return _without(missing, self._erasure.documents_still_here()) if missing else {}

    def _kept_by_remote(self, missing: Tree, refs: dict[str, str]) -> Tree:
        """Leaves out what a merge has deleted because another device had."""
        if not missing or TIP not in refs:
            return missing
        base, theirs = self._repository.tree(self._base(refs)), self._repository.tree(refs[TIP])
        return {path: file for path, file in missing.items() if path in theirs or path not in base}

    def _fetch(self, request: Fetch) -> GitReport:
        connection = Connection(self._repository, request.remote)
        connection.fetch()
        if request.testing and not request.remote.read_only:
            refs = self._repository.refs()
            # A dry run sends nothing, so any commit will do.
            trial = refs.get(TIP) or self._repository.commit(
                None, {"a": TreeEntry(REGULAR, _EMPTY)}, {_EMPTY: b""}, _UPDATE
            )
            with contextlib.suppress(Overtaken):
                connection.push(trial or "", dry_run=True)
        return GitReport()

    def _compare(self, report: GitReport, *, naming: bool) -> GitReport:
        repository = self._repository
        refs = repository.refs()
        ours, base, theirs = map(repository.tree, (refs.get(MAIN), self._base(refs), refs.get(TIP)))
        report.ahead = difference(repository, ours, base, theirs, naming=naming)
        report.behind = difference(repository, theirs, base if theirs else {}, ours, naming=naming)
        return report

    def _base(self, refs: dict[str, str]) -> str | None:
        """Where both sides started from. The common ancestor is right even if the remote was set back or emptied."""
        repository = self._repository
        common = repository.merge_base(refs.get(MAIN), refs.get(TIP))
        purges = {*layout.purges_in(self._folder), *filter(layout.is_purge, repository.tree(refs.get(TIP)))}
        if TIP not in refs or purges <= repository.tree(common).keys():
            return common
        # A purge has rewritten one of the histories since.
        return refs.get(BASE, common)

    def _merge(self) -> GitReport:
        repository = self._repository
        refs = repository.refs()
        if (tip := refs.get(TIP)) is None or tip == refs.get(MAIN):
            return GitReport()
        base = self._base(refs)
        if base and self._brings_back_history(base, tip):
            layout.add_purge(self._folder, layout.PurgeNote(again=True))
        return Merger(repository, self._snapshot(refs.get(MAIN)), repository.tree(base), repository.tree(tip)).merge()

    def _brings_back_history(self, base: str, tip: str) -> bool:
        """Whether someone has merged, by hand, a clone or a branch from before a purge."""
        repository = self._repository
        erased = {path for path in repository.tree(base) if layout.is_purge(path) and path.endswith(layout.ERASED)}
        if not erased or self._unerased(repository.tree(tip)) or repository.merge_base(base, tip) != base:
            return False
        merges = repository.git.run("rev-list", "--merges", "--parents", f"{base}..{tip}").decode().split()
        return any(not erased <= repository.git.tree(commit, layout.PURGES).keys() for commit in set(merges))

    def _publish(self, request: Publish) -> GitReport:
        repository, remote = self._repository, request.remote
        refs = repository.refs()
        head, tip = refs.get(MAIN), refs.get(TIP)
        ours, theirs = self._snapshot(head), repository.tree(tip)
        if ours.has_lost_a_segment() or self._kept_by_remote(self._missing(ours), refs):
            # Files have gone since the last commit, and only a commit judges whether they were deleted or lost.
            return GitReport(again=True)
        if not remote.read_only and layout.read_manifest(self._folder) is None:
            layout.write_manifest(self._folder, layout.Manifest(remote.kind))
            ours = self._snapshot(head)
        if ours.absorb(theirs) and not self._unerased(theirs):
            # A stale clone has put back what was purged.
            layout.add_purge(self._folder, layout.PurgeNote(again=True))
            return self._publish(request)
        unerased, tainted = self._unerased(theirs), self._erasure.is_due_here
        wanted = _without(theirs, ours.purged) if unerased else theirs
        tree = self._gone_since_merge(ours, wanted, refs) | ours.over(wanted)
        report = GitReport(fingerprint=layout.fingerprint(ours.stamps), held_back=ours.held_back)

        # Local commits are pushed as they are only if they stand on the tip, and hold nothing purged or private.
        on_tip = not tainted and tree != theirs and repository.merge_base(head, tip) == tip
        parent = head if on_tip and not self._has_private_version(head, since=tip) else tip
        commit = repository.commit(parent, tree, ours.contents, _UPDATE)
        if (commit, tip) != (head, refs.get(BASE)):
            repository.move({MAIN: commit, BASE: tip})
        try:
            if request.push and commit:
                connection, pushed = Connection(repository, remote), None
                if not unerased:
                    report.unerased = self._other_refs(connection)
                elif request.erase:
                    pushed, report.unerased = self._erase(connection, tip, tree, ours)
                if pushed is None and commit != tip:
                    connection.push(pushed := commit)
                if pushed:
                    repository.move({MAIN: pushed, TIP: pushed, BASE: pushed})
        except Overtaken:
            return GitReport(again=True)
        if self._erasure.is_due_here:
            self._prune()
        else:
            repository.tidy()
        return self._compare(report, naming=False)

    def _gone_since_merge(self, ours: Snapshot, theirs: Tree, refs: dict[str, str]) -> Tree:
        """What the merge has only just written, and is gone again. It is kept, for the next commit to judge."""
        absent = [
            path for path in theirs.keys() - ours.stamps.keys() - ours.committed.keys() if is_ours(path, theirs[path])
        ]
        base = self._repository.tree(self._base(refs)) if absent else {}
        return {path: theirs[path] for path in absent if path not in base or base[path].id != theirs[path].id}

    def _has_private_version(self, head: str | None, *, since: str | None) -> bool:
        """Such a commit was made by hand, or before Lore held back personal documents with a span."""
        if head is None or head == since:
            return False
        versions = {id_: id_ for id_ in self._repository.document_versions(head, since=since)}
        return any(
            screening.hides_something(screening.text_of(data)) for _, data in self._repository.contents_of(versions)
        )

    def _erase(self, connection: Connection, tip: str | None, tree: Tree, ours: Snapshot) -> tuple[str | None, str]:
        """Replace the remote's history. Returns the new tip, unless that is refused, and what is left to a person."""
        notes = layout.purges_in(self._folder)
        self._erasure.note_tainted()
        marks = dict.fromkeys(map(layout.erased_mark_of, notes), TreeEntry(REGULAR, _EMPTY))
        dealt_with = [path for path in notes if layout.erased_mark_of(path) in self._repository.tree(tip)]
        history = self._repository.erased(tip, layout.purged_documents(self._folder, but=dealt_with))
        commit = self._repository.commit(history, tree | marks, ours.contents | {_EMPTY: b""}, _PURGE)
        assert commit is not None
        # Before the push, so that the other refs are listed even if this process ends right after it.
        files.replace(self._left_over, _UNLISTED.encode())
        try:
            connection.push(commit, replacing=tip)
        except Refused as error:
            return None, f"Purged text is still in the remote's history, which could not be rewritten. {error}"
        for path in marks:
            files.replace(self._folder / path, b"")
        self._repository.move({MAIN: commit, TIP: commit, BASE: commit})
        return commit, self._other_refs(connection)

    def _other_refs(self, connection: Connection) -> str:
        """Branches and tags are named until they are gone. A user cannot delete others, such as a pull request's."""
        if not self._left_over.exists():
            return ""
        refs, known = connection.other_refs(), self._left_over.read_text(encoding="utf-8").split()
        if known != [_UNLISTED]:
            refs = [ref for ref in known if ref in refs]
        if lasting := [ref for ref in refs if ref.startswith(("refs/heads/", "refs/tags/"))]:
            files.replace(self._left_over, "\n".join(lasting).encode())
        else:
            self._left_over.unlink(missing_ok=True)
        named = ", ".join(refs[:10])
        return named and f"These refs of the remote may still lead to purged text: {named}. Have them deleted."

    def _unerased(self, theirs: Tree) -> bool:
        return any(layout.erased_mark_of(path) not in theirs for path in layout.purges_in(self._folder))

    def _prune(self) -> None:
        losses.end_series(self._repository)
        self._repository.prune()
        self._erasure.note_erased_here()


def _without(tree: Tree, purged: layout.PurgeNote) -> Tree:
    """What is left of a tree when the journal and the purged documents are taken out."""
    paths, contents = set(purged.paths), set(purged.contents)
    return {
        path: file
        for path, file in tree.items()
        if not (path.startswith("journal/") or file.id in contents or (paths and layout.path_digest(path) in paths))
    }


def _screened(why: str) -> str:
    """A reason may name another file. It may also name the `<private>` tag, which `sanitize` would act on."""
    return mask(replace_surrogates(why)).text
