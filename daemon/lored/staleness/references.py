"""Code references: the files, symbols and scripts that a memory names, and what has become of them since."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from lored.model.code_names import Names
from lored.staleness.definitions import lacks_grammar
from lored.staleness.shapes import FileSnapshot, Shape, file_snapshot, script_snapshot, symbol_snapshot
from lored.staleness.trees import CommitFiles, WorktreeFiles

Sort = Literal["file", "symbol", "script"]

_SCRIPT_FILES = {"npm": ("package.json",), "make": ("makefile", "gnumakefile"), "just": ("justfile", ".justfile")}
_TESTS_AND_HEADERS = re.compile(
    r"(?:^|/)(?:tests?|spec|__tests__|mocks?)/|[._]test\.|(?:^|/)test_|\.spec\.|\.(?:h|pyi|d\.ts)$"
)
_MAX_FILES_COMPARED = 40
# Raise this when a change to `definitions` gives unchanged code another `Shape` (its stored digests).
_SHAPE_VERSION = 2


class CodeReference(Struct, omit_defaults=True):
    """A reference from a memory to one file, symbol or script, with the verdict of the last check."""

    sort: Sort
    name: str
    path: str
    # The code as it was on the disk when the memory was written, and as its commit has it. Matching either is enough.
    shapes: list[Shape]
    # Whether the content is compared. False for a file if the memory also names a symbol or a script in that file.
    whole: bool = True
    committed: bool = True
    # What the last check looked at: the file's id, or the tree's state if the code was not in that file.
    seen: str = ""
    # Why the memory may be out of date.
    fault: str | None = None
    shape_version: int = 1


class RepositoryAtWrite(NamedTuple):
    """The repository as it was when a memory was written."""

    commit: CommitFiles
    # The worktree that the memory was written in, if that is at hand.
    worktree: WorktreeFiles | None
    moment: float
    # The folder that the memory was written in, relative to the root.
    folder: str


def code_references(names: Names, then: RepositoryAtWrite) -> list[CodeReference]:
    """Return a reference for each name that means exactly one file, symbol or script of the repository."""
    trees = [then.commit, then.worktree] if then.worktree else [then.commit]
    paths = dict.fromkeys(path for tree in trees for path in tree.ids)
    named_paths = list(dict.fromkeys(filter(None, (_resolve_path(name, paths, then.folder) for name in names.files))))
    searches = [tree.may_define(names.symbols) for tree in trees]
    matches = [
        _symbol_references(name, named_paths, [path for search in searches for path in search[name]], then)
        for name in names.symbols
    ]
    matches += [_script_references(runner, name, named_paths, paths, then) for runner, name in names.scripts]
    references = [candidates[0] for candidates in matches if len(candidates) == 1]
    partly_named = {reference.path for reference in references}
    for path in named_paths:
        if reference := _reference("file", path, path, then):
            reference.whole = path not in partly_named
            references.append(reference)
    return references


def _symbol_references(
    name: str, named_paths: list[str], likely_paths: list[str], then: RepositoryAtWrite
) -> list[CodeReference]:
    """Return a symbol's definitions, preferring the files that the memory names, then any but tests and headers."""
    paths = dict.fromkeys([*named_paths, *likely_paths])
    references = [reference for path in paths if (reference := _reference("symbol", name, path, then))]
    return (
        [reference for reference in references if reference.path in named_paths]
        or [reference for reference in references if not _TESTS_AND_HEADERS.search(reference.path)]
        or references
    )


def _script_references(
    runner: str, name: str, named_paths: list[str], paths: Iterable[str], then: RepositoryAtWrite
) -> list[CodeReference]:
    """Return the scripts with this name, preferring those in a named file, at the root or in the writer's folder."""
    files = [path for path in paths if posixpath.basename(path).lower() in _SCRIPT_FILES[runner]][:_MAX_FILES_COMPARED]
    references = [reference for path in files if (reference := _reference("script", name, path, then))]
    nearby = [
        reference
        for reference in references
        if reference.path in named_paths or posixpath.dirname(reference.path) in ("", then.folder)
    ]
    return nearby or references


def update_verdict(
    reference: CodeReference,
    now: CommitFiles,
    before: Callable[[], CommitFiles],
    was_committed: Callable[[CodeReference], bool],
) -> None:
    """Bring a reference's verdict up to date with the tree `now`. `before` returns the tree of the memory's commit."""
    if reference.sort == "symbol" and reference.shape_version < _SHAPE_VERSION and not lacks_grammar(reference.path):
        _upgrade(reference, now, before)
    if not reference.shapes or reference.seen in (now.ids.get(reference.path), now.state):
        return
    snapshot = _snapshot(reference.sort, reference.name, reference.path, now)
    if not snapshot and reference.sort == "symbol" and _may_be_in_unparsed_file(reference, now):
        reference.seen, reference.fault = "", None
        return
    reference.seen = now.ids[reference.path] if snapshot else now.state
    snapshot = snapshot or next(_moved(reference, now, before), None)
    if snapshot:
        reference.fault = _difference(reference, snapshot)
    elif reference.committed or was_committed(reference):
        where = "" if reference.sort == "file" else f" from {reference.path}"
        reference.fault = f"{_label(reference)} was removed{where}"
    else:
        # Code that never was in a commit may only have been stashed.
        reference.fault = None


def _may_be_in_unparsed_file(reference: CodeReference, now: CommitFiles) -> bool:
    """Whether a symbol may still be defined, where it was or elsewhere, in a language whose grammar is missing."""
    if lacks_grammar(reference.path) and reference.name in (now.read(reference.path) or ""):
        return True
    return any(map(lacks_grammar, now.may_define([reference.name])[reference.name]))


def _label(reference: CodeReference) -> str:
    return {"file": "{}", "symbol": "`{}`", "script": "the script `{}`"}[reference.sort].format(reference.name)


def _difference(reference: CodeReference, snapshot: FileSnapshot) -> str | None:
    """Say how the present code differs from every stored shape, or return None if it is still like one of them."""
    shapes = [shape for shape in reference.shapes if set(shape.signatures) <= set(snapshot.shape.signatures)]
    if not shapes:
        return f"{_label(reference)} has another signature"
    if reference.whole and all(snapshot.share_kept(shape) <= 0.5 for shape in shapes):
        return f"half or more of {_label(reference)} was replaced"
    return None


def _upgrade(reference: CodeReference, now: CommitFiles, before: Callable[[], CommitFiles]) -> None:
    """Add a current shape to a symbol's reference that an earlier release stored, so that unchanged code matches.

    A reference to something that no longer counts as a definition loses its shapes, and is not checked again.
    """
    has_uncommitted_shape = not reference.committed or len(reference.shapes) > 1
    present_file = now.ids.get(reference.path)
    is_as_last_checked = reference.seen == present_file
    if has_uncommitted_shape and is_as_last_checked and not reference.fault:
        # Uncommitted work cannot be read again, but the last check found the present code to be like it.
        tree = now
    elif reference.committed and (reference.fault or not is_as_last_checked):
        # Reading the commit of every memory at once would take too long, so this waits until the file has changed.
        tree = before()
        # If the memory's commit was pruned, `before` returns the branch's tip, whose shape would hide a change.
        if tree.commit == now.commit and (reference.fault or tree.ids.get(reference.path) == present_file):
            return
    else:
        return
    if snapshot := _snapshot("symbol", reference.name, reference.path, tree):
        reference.shapes.append(snapshot.shape)
        reference.seen = ""
    elif reference.name in (tree.read(reference.path) or ""):
        reference.shapes.clear()
        reference.fault = None
    else:
        return
    reference.shape_version = _SHAPE_VERSION


def _moved(reference: CodeReference, now: CommitFiles, before: Callable[[], CommitFiles]) -> Iterator[FileSnapshot]:
    """Yield what the code may have become under another path, the likeliest first.

    A file or a script is looked for in new files, and a symbol in files that did not define it before.
    """
    old = before()
    name = reference.name
    folder, filename = posixpath.split(reference.path)
    if reference.sort == "symbol":
        old_paths = old.may_define([name])[name]
        paths = [path for path in now.may_define([name])[name] if path not in old_paths and path in now.ids]
    else:
        paths = [path for path in now.ids if path not in old.ids]

    def likeness(path: str) -> tuple[bool, bool, bool, bool]:
        return (
            now.ids[path] == old.ids.get(reference.path),
            path.endswith(filename),
            filename.endswith(posixpath.splitext(path)[1]),
            posixpath.dirname(path) == folder,
        )

    for path in sorted(paths, key=likeness, reverse=True)[:_MAX_FILES_COMPARED]:
        if snapshot := _snapshot(reference.sort, name, path, now):
            # A shape without lines matches anything, so it needs the same contents or the same file name as well.
            same_contents, same_name, _, _ = likeness(path)
            shapes = [shape for shape in reference.shapes if shape.lines or same_contents or same_name]
            if reference.sort == "symbol" or any(snapshot.share_kept(shape) > 0.5 for shape in shapes):
                yield snapshot


def _reference(sort: Sort, name: str, path: str, then: RepositoryAtWrite) -> CodeReference | None:
    """Return a reference to the code as the memory's writer saw it, or None if it was not at `path`."""
    committed = _snapshot(sort, name, path, then.commit)
    worktree = then.worktree
    if (
        worktree
        and worktree.ids.get(path) != then.commit.ids.get(path)
        and (not committed or worktree.is_unchanged_since(path, then.moment))
    ):
        if not (on_disk := _snapshot(sort, name, path, worktree)):
            return None
        shapes = [on_disk.shape, committed.shape] if committed else [on_disk.shape]
        return CodeReference(sort, name, path, shapes, committed=bool(committed), shape_version=_SHAPE_VERSION)
    if not committed:
        return None
    return CodeReference(sort, name, path, [committed.shape], seen=then.commit.ids[path], shape_version=_SHAPE_VERSION)


def _snapshot(sort: Sort, name: str, path: str, tree: CommitFiles) -> FileSnapshot | None:
    if (text := tree.read(path)) is None:
        return None
    if sort == "file":
        return file_snapshot(path, text)
    return symbol_snapshot(path, text, name) if sort == "symbol" else script_snapshot(path, text, name)


def _resolve_path(name: str, paths: Collection[str], folder: str) -> str | None:
    """Return the path that a name means: from the root, from the writer's folder, or as the end of just one path."""
    for path in (name, posixpath.normpath(posixpath.join(folder, name))):
        if path in paths:
            return path
    matches = [path for path in paths if path.endswith(f"/{name}")]
    return matches[0] if len(matches) == 1 else None
