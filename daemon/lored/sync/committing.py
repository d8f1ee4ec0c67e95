"""Committing a store's files: on the local branch, and after a merge on the remote's tip, which is then pushed.

A device never makes a merge commit. So when a purge has replaced the remote's history, no old commit is pushed back.
"""

import time
from collections.abc import Collection

from lored.store import layout
from lored.sync import differences, history, losses, screening
from lored.sync.connection import Connection, Overtaken
from lored.sync.repository import BASE, MAIN, TIP, Refs, Repository, Tree
from lored.sync.requests import Commit, GitReport, Publish
from lored.sync.snapshot import Snapshot, is_ours

# When files are missing, wait this long to see whether more go, so that a deletion in progress is judged as a whole.
_DELETING_SECONDS = 1.0


def commit_files(repository: Repository, request: Commit) -> GitReport:
    refs = repository.refs()
    head = refs.get(MAIN)
    ours = Snapshot(repository, head)
    if report := _restore_lost(repository, ours, refs, set(request.deleted)):
        return report
    if repository.erasure.is_due_here:
        history.erase_here(repository, ours, refs)
    elif (commit := repository.commit(head, ours.laid_over(ours.committed), ours.contents)) != head:
        repository.move({MAIN: commit})
        repository.tidy()
    report = GitReport(fingerprint=layout.fingerprint(ours.stamps), held_back=ours.held_back)
    if request.counting:
        differences.add_to(report, repository)
    return report


def _restore_lost(repository: Repository, ours: Snapshot, refs: Refs, deleted: Collection[str]) -> GitReport | None:
    """Bring back what the folder has lost. Returns None if its files can be committed as they are."""
    if deleted or repository.erasure.is_due_here:
        # Never restore the recent deletions: a person is deleting on purpose, or some may have been purged since.
        losses.end_series(repository)
    restored = 0
    if missing := _missing_files(repository, ours, deleted):
        time.sleep(_DELETING_SECONDS)
        present = layout.list_synced_files(repository.folder).keys()
        if ours.stamps.keys() - present or missing.keys() & present:
            return GitReport(again=True)
        restored = losses.restore_if_lost(repository, ours, missing, _not_deleted_by_remote(repository, missing, refs))
    staged = ours.stage_lost_entries()
    return GitReport(staged, again=True, restored=restored) if staged or restored else None


def _missing_files(repository: Repository, ours: Snapshot, deleted: Collection[str] = ()) -> Tree:
    """Return the committed files that are gone, though they were neither purged nor `deleted` by a command."""
    missing = {path: file for path, file in ours.missing.items() if path not in deleted}
    return history.without_purged(missing, repository.erasure.documents_still_here()) if missing else {}


def _not_deleted_by_remote(repository: Repository, missing: Tree, refs: Refs) -> Tree:
    """Return the missing files, except those that a merge has deleted here because the remote deleted them."""
    if not missing or TIP not in refs:
        return missing
    base, theirs = repository.tree(repository.sync_base(refs)), repository.tree(refs[TIP])
    return {path: file for path, file in missing.items() if path in theirs or path not in base}


def commit_and_push(repository: Repository, request: Publish) -> GitReport:
    """Commit the merged files on the tip, and push. On `again`, the daemon commits, fetches and merges anew."""
    refs = repository.refs()
    head, tip = refs.get(MAIN), refs.get(TIP)
    ours, theirs = Snapshot(repository, head), repository.tree(tip)
    if ours.has_lost_a_segment() or _not_deleted_by_remote(repository, _missing_files(repository, ours), refs):
        # Files have gone since the last commit. Only `commit_files` decides whether they were deleted or lost.
        return GitReport(again=True)
    if not request.remote.read_only and layout.read_manifest(repository.folder) is None:
        layout.write_manifest(repository.folder, layout.Manifest(request.remote.kind))
        ours = Snapshot(repository, head)
    has_purged_text = ours.extend_segments_of(theirs)
    needs_erasing = repository.erasure.is_due_in(theirs)
    if has_purged_text and not needs_erasing:
        # A stale clone has put back what was purged.
        layout.add_purge(repository.folder, layout.PurgeNote(again=True))
        return commit_and_push(repository, request)

    their_files = history.without_purged(theirs, ours.purged) if needs_erasing else theirs
    tree = _gone_since_merge(repository, ours, their_files, refs) | ours.laid_over(their_files)
    parent = head if tree != theirs and _may_push_local_commits(repository, head, tip) else tip
    commit = repository.commit(parent, tree, ours.contents)
    if (commit, tip) != (head, refs.get(BASE)):
        repository.move({MAIN: commit, BASE: tip})

    report = GitReport(fingerprint=layout.fingerprint(ours.stamps), held_back=ours.held_back)
    if request.push and commit:
        connection, pushed = Connection(repository, request.remote), None
        try:
            if not needs_erasing:
                report.unerased = history.warn_of_other_refs(repository, connection)
            elif request.erase:
                pushed, report.unerased = history.erase_on_remote(repository, connection, tip, tree, ours)
            if pushed is None and commit != tip:
                if request.remote.sign:
                    commit = connection.signed(commit, since=tip)
                    # Before the push, so that the two histories agree even if this process ends right after it.
                    repository.move({MAIN: commit})
                connection.push(commit)
                pushed = commit
        except Overtaken:
            return GitReport(again=True)
        if pushed:
            repository.move({MAIN: pushed, TIP: pushed, BASE: pushed})
    if repository.erasure.is_due_here:
        history.prune(repository)
    else:
        repository.tidy()
    differences.add_to(report, repository)
    return report


def _gone_since_merge(repository: Repository, ours: Snapshot, theirs: Tree, refs: Refs) -> Tree:
    """Return the files that the merge has just written and that are gone again. They stay in git for this commit."""
    never_committed = theirs.keys() - ours.stamps.keys() - ours.committed.keys()
    absent = [path for path in never_committed if is_ours(path, theirs[path])]
    base = repository.tree(repository.sync_base(refs)) if absent else {}
    return {path: theirs[path] for path in absent if path not in base or base[path].id != theirs[path].id}


def _may_push_local_commits(repository: Repository, head: str | None, tip: str | None) -> bool:
    """Whether the local commits descend from the remote's tip, and hold nothing purged or private."""
    if repository.erasure.is_due_here or repository.merge_base(head, tip) != tip:
        return False
    if head is None or head == tip:
        return True
    # A `<private>` span may have been committed by hand, or by an earlier release.
    versions = {id_: id_ for id_ in repository.document_versions(head, since=tip)}
    return not any(screening.hides_text(data) for _, data in repository.contents_of(versions))
