"""Erasing purged text from git's history, on this device and on the remote.

A rewrite drops the purged documents and the whole journal from every old commit. The journal is then committed anew,
which loses nothing, since its newest version has all the earlier entries.
"""

import os
from collections.abc import Callable

from lore_client import files
from lored.store import layout
from lored.sync import losses
from lored.sync.connection import Connection, PushRefused
from lored.sync.repository import BASE, EMPTY, MAIN, TIP, Refs, Repository, Tree
from lored.sync.requests import GitReport
from lored.sync.snapshot import Snapshot, read_renames

_MESSAGE = "Purge"
# The file that lists the branches and tags that the remote had when its history was replaced.
_OTHER_REFS = "left-over"
# What that file holds until the remote has been asked for its refs.
_UNLISTED = "*"


def erase_here(repository: Repository, ours: Snapshot, refs: Refs) -> None:
    """Rewrite the local history, and commit the store's files on top of it."""
    purged = repository.erasure.documents_still_here()
    tree = ours.laid_over(without_purged(ours.committed, purged))
    commit = repository.commit(rewrite(repository, refs.get(MAIN), purged), tree, ours.contents, _MESSAGE)
    # The next merge needs the base's documents, so they are kept, in a commit with no history.
    base = repository.commit(None, without_purged(repository.tree(refs.get(BASE)), purged), {}, _MESSAGE)
    repository.move({MAIN: commit, TIP: None, BASE: base})
    prune(repository)


def prune(repository: Repository) -> None:
    """Delete the objects of the history that has been replaced, and record that this device is free of them."""
    losses.end_series(repository)
    repository.prune()
    repository.erasure.note_erased_here()


def erase_on_remote(
    repository: Repository, connection: Connection, tip: str | None, tree: Tree, ours: Snapshot
) -> tuple[str | None, str]:
    """Replace the remote's history. Returns the new tip, or None if that is refused, and any warning for the user."""
    notes = layout.purges_in(repository.folder)
    repository.erasure.note_tainted()
    marks = dict.fromkeys(map(layout.erased_mark_of, notes), EMPTY)
    already_erased = [path for path in notes if layout.erased_mark_of(path) in repository.tree(tip)]
    parent = rewrite(repository, tip, layout.purged_documents(repository.folder, but=already_erased))
    commit = repository.commit(parent, tree | marks, ours.contents | {EMPTY.id: b""}, _MESSAGE)
    assert commit is not None
    # The rewrite has dropped the signatures of all the earlier commits too.
    commit = connection.signed(commit, since=None)
    # Written before the push, so that the other refs are listed even if this process ends right after it.
    files.replace(repository.notes / _OTHER_REFS, _UNLISTED.encode())
    try:
        connection.push(commit, replacing=tip)
    except PushRefused as error:
        return None, f"Purged text is still in the remote's history, which could not be rewritten. {error}"
    # The marks come last. Once they are here, the next pruning is the final one, so no ref may hold the old history.
    repository.move({MAIN: commit, TIP: commit, BASE: commit})
    for path in marks:
        files.replace(repository.folder / path, b"")
    return commit, warn_of_other_refs(repository, connection)


def warn_of_other_refs(repository: Repository, connection: Connection) -> str:
    """Return a warning that names the remote's other refs from before its history was rewritten, or "" if none.

    Branches and tags are named until they are gone. Others, such as a pull request's, are named once, since a user
    cannot delete them.
    """
    note = repository.notes / _OTHER_REFS
    if not note.exists():
        return ""
    refs = connection.other_refs()
    if (listed := note.read_text(encoding="utf-8").split()) != [_UNLISTED]:
        refs = [ref for ref in listed if ref in refs]
    if deletable := [ref for ref in refs if ref.startswith(("refs/heads/", "refs/tags/"))]:
        files.replace(note, "\n".join(deletable).encode())
    else:
        note.unlink(missing_ok=True)
    names = ", ".join(refs[:10])
    return f"These refs of the remote may still lead to purged text: {names}. Have them deleted." if refs else ""


def is_brought_back(repository: Repository, base: str, tip: str) -> bool:
    """Whether someone has merged into the remote, by hand, a clone or a branch from before a purge."""
    marks = {path for path in repository.tree(base) if layout.is_purge(path) and path.endswith(layout.ERASED)}
    if not marks or repository.erasure.is_due_in(repository.tree(tip)) or repository.merge_base(base, tip) != base:
        return False
    commits = repository.git.run("rev-list", "--merges", "--parents", f"{base}..{tip}").decode().split()
    return any(not marks <= repository.git.tree(commit, layout.PURGES).keys() for commit in set(commits))


def without_purged(tree: Tree, purged: layout.PurgeNote) -> Tree:
    """Return a tree without the journal and the purged documents."""
    paths, contents = set(purged.paths), set(purged.contents)
    return {
        path: file
        for path, file in tree.items()
        if not (path.startswith("journal/") or file.id in contents or (paths and layout.path_digest(path) in paths))
    }


def rewrite(repository: Repository, commit: str | None, purged: layout.PurgeNote) -> str | None:
    """Copy a history without the journal and without the purged documents under any name. Returns the copy's tip."""
    if commit is None:
        return None
    digests, contents = set(purged.paths), set(purged.contents)
    paths = {"journal"}
    if digests:
        paths.update(
            _versions(repository, commit, lambda path, id_: id_ in contents or layout.path_digest(path) in digests)
        )
    return repository.copy_history(commit, excluding=paths)


def trace(repository: Repository, wanted_paths: list[str]) -> GitReport:
    """Find every name and version that the documents at or under these paths, and their copies, have had."""
    renames = read_renames(repository).renames

    def is_wanted(path: str) -> bool:
        names = (layout.original_of(path), renames.get(path, ""))
        return any(f"{name}/".startswith(f"{wanted}/") for name in names for wanted in wanted_paths)

    head = repository.refs().get(MAIN)
    tree = repository.tree(head)
    contents = {file.id for path, file in tree.items() if is_wanted(path)} - {EMPTY.id}
    purged = {path for path, file in tree.items() if is_wanted(path) or file.id in contents}
    versions = _versions(repository, head, lambda path, _: path in purged or is_wanted(path)) if head else {}
    # An earlier name or text is spared if a document that stays has it now.
    staying = {path: file.id for path, file in tree.items() if path not in purged}
    return GitReport(
        names=[path for path in versions if path not in staying and layout.is_portable(path)],
        versions=sorted({id_ for ids in versions.values() for id_ in ids} - {EMPTY.id, *staying.values()}),
    )


def _versions(repository: Repository, commit: str, is_wanted: Callable[[str, str], bool]) -> dict[str, set[str]]:
    """Return the blob ids under each path that a wanted document has had. `is_wanted` takes a path and a blob id."""
    log = repository.git.run(
        "log", "--format=", "--raw", "--no-abbrev", "-z", "-M", "-m", "--root", commit, "--", "raw"
    )
    fields = iter(os.fsdecode(log).split("\0"))
    versions: dict[str, set[str]] = {}
    # The log is newest first, so a renamed file's later name is known before its earlier one is met.
    for change in filter(str.strip, fields):
        *_, id_, status = change.split()
        paths = [next(fields) for _ in range(2 if status[0] in "RC" else 1)]
        if paths[-1] in versions or is_wanted(paths[-1], id_):
            for path in paths:
                versions.setdefault(path, set()).update([] if status == "D" else [id_])
    return versions
